/* Lists the instructions around an address, as the process has them now. */
#pragma once

#include "client/lib/target/process.h"

struct listed_instruction {
    uint64_t address;
    uint8_t length, bytes[INSN_MAX_LENGTH];
    /* If false, it is a placeholder for bytes that are unreadable or do not decode. */
    bool is_valid;
    char text[INSN_TEXT_MAX];
};

/* Appends `count` struct listed_instruction to `listing`. The first lies `skip` instructions after
 * `address`, or before it if `skip` is negative. */
void disassemble(struct process *process, uint64_t address, int64_t skip, size_t count,
                 UT_array *listing);
