/* Interprets the registers of a stopped x86 thread, and encodes its debug registers. */
#pragma once

#include "arch/slots.h"
#include "arch/x86/trap.h"

bool x86_64_access_goes_on(const uint8_t code[4], const struct registers *registers, bool reads_too,
                           uint64_t address, uint64_t size);
bool i386_access_goes_on(const uint8_t code[4], const struct registers *registers, bool reads_too,
                         uint64_t address, uint64_t size);

enum {
    X86_SLOTS = 4,
    X86_DEBUG_STATUS = 6,
    X86_DEBUG_CONTROL = 7,
    X86_USER_DEBUG_REGISTERS = 848, /* their offset in x86-64's struct user */
};

/* Return all of DR7's bits for one slot, and the values of them that arm it. */
uint64_t x86_slot_mask(int slot);
uint64_t x86_slot_control(int slot, const struct slot_range *range, bool reads_too);
