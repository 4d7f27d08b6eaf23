/* The form that every architecture's decoder gives an instruction. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { INSN_MAX_LENGTH = 15, INSN_MAX_OPERANDS = 2, INSN_TEXT_MAX = 128 };

enum insn_flow {
    FLOW_NEXT,
    FLOW_JUMP,
    FLOW_BRANCH, /* conditional */
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_SYSCALL,
    FLOW_TRAP,
};

/* One access to memory, explicit or not (a push, a string move), at
 * segment + base + index * scale + displacement. A pc-relative address is already absolute. */
struct memory_operand {
    int8_t segment, base, index; /* register indexes, or REGISTER_NONE */
    uint8_t scale;
    int64_t displacement;
    uint32_t size; /* bytes */
    bool reads, writes;
    bool inexact;   /* masked or of a length set at run time: it may touch less than `size` */
    bool scattered; /* the general registers do not give the address */
};

struct insn {
    uint64_t address;
    uint8_t length;
    enum insn_flow flow;
    bool direct; /* `target` holds where it jumps or calls */
    uint64_t target;
    bool repeats;       /* x86 rep: it can trap half done, with the pc still on it */
    bool load_reserved; /* opens an atomic sequence, which a trap would make start again */
    bool store_conditional;
    uint64_t reads, writes; /* general registers, a bit each */
    uint8_t operand_count;
    struct memory_operand operands[INSN_MAX_OPERANDS];
};
