/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Encodes and decodes RV64's trigger registers, as in the RISC-V Debug Specification 1.0, chapter 5
 * (Sdtrig). This is pure code, built into both the kernel module and user space. The triggers that
 * it makes raise a breakpoint exception. Those on a kernel address act only in supervisor mode, and
 * the others only in user mode. */
#pragma once

#include <linux/types.h>
#ifndef __KERNEL__
#include <stdbool.h>
#endif

enum sdtrig_type { SDTRIG_MCONTROL = 2, SDTRIG_ICOUNT = 3, SDTRIG_MCONTROL6 = 6 };

/* These are the low bits of mcontrol and mcontrol6. */
enum sdtrig_access { SDTRIG_LOAD = 1, SDTRIG_STORE = 2, SDTRIG_EXECUTE = 4 };

/* The ways to express a range of bytes as triggers, in order of preference. */
enum sdtrig_method {
    SDTRIG_NAPOT, /* a naturally aligned power of two */
    SDTRIG_EQUAL, /* the first byte; some implementations match the seven after it too */
    SDTRIG_CHAIN, /* two triggers: at least the start, and below the end */
    SDTRIG_METHOD_COUNT,
};

enum { SDTRIG_MAX_CHAIN = 2 };

/* Registers are listed as the pc, then x1 to x31. */
enum { SDTRIG_REG_SP = 2, SDTRIG_REG_COUNT = 32 };

struct sdtrig_trigger {
    __u64 tdata1, tdata2;
};

struct sdtrig_range {
    __u64 address, size;
    unsigned access;
};

/* Encodes a range as triggers of `type`, which is mcontrol6 or mcontrol. Returns how many triggers
 * it took, or 0 if `method` cannot express the range. A single byte always takes one equal
 * match. */
unsigned sdtrig_encode_range(enum sdtrig_type type, enum sdtrig_method method,
                             const struct sdtrig_range *range,
                             struct sdtrig_trigger triggers[SDTRIG_MAX_CHAIN]);

/* Finds the range that `count` triggers are sure to match. Returns false unless they are a plain
 * user-mode address match that fires before the access. The registers are write-any, read-legal, so
 * decoding what was read back shows what the hardware kept. */
bool sdtrig_decode_range(const struct sdtrig_trigger *triggers, unsigned count,
                         struct sdtrig_range *range);

/* Returns a trigger that fires once one instruction has retired, or has been cut short by a
 * trap. */
struct sdtrig_trigger sdtrig_encode_icount(void);
bool sdtrig_icount_fired(__u64 tdata1);

/* A bit of tdata1 that reads as 0 whatever is written. */
__u64 sdtrig_zero_bit(enum sdtrig_type type);
bool sdtrig_is_chained(__u64 tdata1);

static inline bool sdtrig_is_kernel_address(__u64 address)
{
    return (__s64)address < 0;
}
