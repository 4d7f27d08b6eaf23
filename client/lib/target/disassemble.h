/* The instructions around an address, as the process has them now. */
#pragma once

#include "client/lib/target/process.h"

struct listed_instruction {
    uint64_t address;
    uint8_t length, bytes[INSN_MAX_LENGTH];
    bool is_valid; /* if not, it only stands in for bytes that are unreadable or no instruction */
    char text[INSN_TEXT_MAX];
};

/* Appends `count` of them, starting `skip` instructions after `address`, or if negative, before. */
void disassemble(struct process *process, uint64_t address, int64_t skip, size_t count,
                 UT_array *listing);
