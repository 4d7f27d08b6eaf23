/* A row holds the rules that recover a caller's registers at one instruction. Every unwinder
 * produces rows. */
#pragma once

#include "arch/arch.h"
#include "debuginfo/elf/image.h"

/* Besides a register's index, a rule's base can be one of these. */
enum { BASE_CFA = ARCH_MAX_REGISTERS, BASE_EXPRESSION };

enum rule_kind {
    /* Follow the ABI: unchanged if the register is callee-saved, and otherwise unknown. */
    RULE_DEFAULT,
    RULE_UNDEFINED,
    RULE_VALUE, /* base + offset */
    RULE_SAVED, /* the word at base + offset */
};

struct rule {
    uint8_t kind;
    int8_t base;
    int8_t target;             /* the register that it restores; set only in the rule cache */
    int32_t offset;            /* for an expression, its length */
    const uint8_t *expression; /* a DWARF expression, which points into the module's file */
};

struct row {
    struct rule cfa;
    struct rule return_address; /* undefined in the outermost frame */
    struct rule registers[ARCH_MAX_REGISTERS];
    uint64_t other_saves; /* bit N is set if a non-general register is saved at CFA - 8 * (N + 1) */
    bool is_signal_frame; /* the caller was interrupted, and may be on another stack */
    /* It comes from reading the code and not from a table, so its result is checked. */
    bool is_inferred;
};

static inline uint64_t row_save_bit(int64_t offset)
{
    return offset < 0 && offset >= -8 * 64 && offset % 8 == 0 ? UINT64_C(1) << (-offset / 8 - 1)
                                                              : 0;
}

/* Makes a rule. If `offset` does not fit in 32 bits, applying the rule always fails. */
static inline struct rule rule_of(enum rule_kind kind, int base, int64_t offset)
{
    return (struct rule){.kind = kind,
                         .base = (int8_t)(offset == (int32_t)offset ? base : REGISTER_NONE),
                         .offset = (int32_t)offset};
}

/* Starts a row for an unwinder that does not know where other registers are saved. */
static inline void row_begin_partial(const struct arch *arch, struct row *row)
{
    *row = (struct row){0};
    for (int i = 0; i < arch->register_count; i++)
        if (i != arch->sp && i != arch->fp && i != arch->thread_pointer)
            row->registers[i].kind = RULE_UNDEFINED;
}
