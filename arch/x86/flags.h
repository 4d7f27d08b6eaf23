/* Names the bits of eflags that branches and emulation use. */
#pragma once

enum {
    CARRY = 1 << 0,
    PARITY = 1 << 2,
    ADJUST = 1 << 4,
    ZERO = 1 << 6,
    SIGN = 1 << 7,
    TRAP = 1 << 8,
    OVERFLOW = 1 << 11,
    RESUME = 1 << 16,
    ALIGNMENT_CHECK = 1 << 18,
};
