/* Decodes x86-64 instructions for the inline engine: whether one can run at another address, and
 * how a store can be made to go to other memory. */
#pragma once

#include <stddef.h>

#include "arch/insn.h"

enum code_flow {
    CODE_RUNS_ON,
    CODE_BRANCHES, /* a conditional jump */
    CODE_JUMPS,    /* a direct one */
    /* These cannot be moved. */
    CODE_RETURNS_HERE, /* such as a call */
    CODE_ENDS,         /* such as a return, or an indirect jump */
};

struct code_insn {
    uint64_t address;
    uint64_t target; /* of a jump, or of an operand that is relative to the pc */
    uint8_t bytes[INSN_MAX_LENGTH], length;
    uint8_t distance_at; /* the offset of that operand's distance, or 0 */
    uint8_t condition;   /* of CODE_BRANCHES: the low bits of its opcode */
    enum code_flow flow;
    bool is_nop, is_breakpoint, is_system_call;
    bool changes_memory;    /* it reads and writes it */
    uint16_t reads, writes; /* a bit for each general register */
};

static inline uint64_t code_insn_end(const struct code_insn *insn)
{
    return insn->address + insn->length;
}

bool code_insn_read(const uint8_t *code, size_t size, uint64_t address, struct code_insn *insn);

struct encoding {
    uint8_t bytes[INSN_MAX_LENGTH], length;
};

struct store_insn {
    uint8_t size;
    bool is_plain;   /* it does not read the memory */
    bool uses_flags; /* it reads or writes them */
    uint16_t uses;   /* a bit for each general register, apart from those of its address */
    int8_t written[2];
    uint64_t address;           /* if it is always the same, and otherwise 0 */
    struct encoding find;       /* without `address`: puts the address in rax */
    struct encoding redirected; /* the instruction with `(%base)` as its operand, and no lock */
    int base;                   /* rdi, or rsi if it uses rdi */
};

/* False unless it is a store that can be run on a copy of the bytes, and run again. */
bool store_insn_read(const struct code_insn *insn, struct store_insn *store);
