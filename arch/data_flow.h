/* Describes the flow of data that a struct insn leaves out: the flags, vector registers, and copies
 * that change a value's width. Only the backward slice needs these, so they are decoded on demand.
 */
#pragma once

#include "arch/arch.h"

struct insn_effects {
    bool reads_flags, sets_flags;
    uint32_t vectors_read, vectors_written; /* a bit for each vector register */
    uint8_t width;                          /* of its arithmetic, in bytes */
};

enum storage_kind {
    STORAGE_NONE, /* the bytes are computed, and not copied */
    STORAGE_CONSTANT,
    STORAGE_REGISTER,
    STORAGE_VECTOR,
    STORAGE_OPERAND, /* one of the instruction's memory operands */
};

/* The place of a byte that an instruction reads or writes. */
struct storage {
    enum storage_kind kind;
    uint8_t number;    /* of the register, the vector register or the operand */
    uint8_t offset;    /* of the byte in it */
    uint8_t size;      /* how many bytes from there on are copied together */
    uint64_t constant; /* with STORAGE_CONSTANT: those bytes */
};

/* In both functions, `code` holds the bytes that `insn` was decoded from. */
struct data_flow {
    struct insn_effects (*effects)(const struct arch *arch, const uint8_t *code,
                                   const struct insn *insn);
    /* Finds where the byte comes from that the instruction writes to `to`. It is asked only about
     * what `loaded`, `stored` and `sums` do not describe. */
    struct storage (*source)(const struct arch *arch, const uint8_t *code, const struct insn *insn,
                             struct storage to);
};
