/* How to get from one instruction's registers to its caller's: what every unwinder produces. */
#pragma once

#include "arch/arch.h"
#include "debuginfo/elf/image.h"

/* Besides a register's index, a rule's base can be one of these. */
enum { BASE_CFA = ARCH_MAX_REGISTERS, BASE_EXPRESSION };

enum rule_kind {
    RULE_DEFAULT, /* as the ABI has it: kept if calls preserve the register, otherwise lost */
    RULE_UNDEFINED,
    RULE_VALUE, /* base + offset */
    RULE_SAVED, /* the word at base + offset */
};

struct rule {
    uint8_t kind;
    int8_t base;
    int8_t target;             /* only once cached: the register that it restores */
    int32_t offset;            /* for an expression, its length */
    const uint8_t *expression; /* DWARF, in the module's file */
};

struct row {
    struct rule cfa;
    struct rule return_address; /* undefined in the outermost frame */
    struct rule registers[ARCH_MAX_REGISTERS];
    uint64_t other_saves; /* bit N: a register that has no index is saved at CFA - 8 (N + 1) */
    bool is_signal_frame; /* the caller was interrupted, and may be on another stack */
    bool is_inferred;     /* no table vouches for it, so its result is checked */
};

static inline uint64_t row_save_bit(int64_t offset)
{
    return offset < 0 && offset >= -8 * 64 && offset % 8 == 0 ? UINT64_C(1) << (-offset / 8 - 1)
                                                              : 0;
}

/* `offset` may be out of range, which gives a rule that always fails. */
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
