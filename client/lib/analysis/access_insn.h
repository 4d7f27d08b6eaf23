/* Which instruction made an access. On x86 a slot traps afterwards, with the pc on whatever comes
 * next. An instruction is blamed only if its operands agree with the watched bytes. */
#pragma once

#include "client/lib/analysis/stack_cache.h"
#include "proto/event.h"

struct instruction {
    struct insn insn;
    char text[INSN_TEXT_MAX];
};

struct blame {
    bool has_pc;
    uint64_t pc;
    const struct instruction *instruction; /* NULL if unknown */
    enum top_frame frame;
    bool reads, writes;     /* neither, if unknown */
    uint64_t address, size; /* the bytes that it touched; `size` is 0 if unknown */
};

struct blames;

struct blames *blames_new(struct space *space);
void blames_free(struct blames *blames);

/* `stack` reads the hit's copy of the stack. The instruction lasts until the next call. */
void blames_find(struct blames *blames, const struct hit_event *hit, const struct memory *stack,
                 struct blame *blame);

/* The instruction in the `size` bytes of `code`, which were at `pc`; NULL if they are none. */
const struct instruction *blames_decode(struct blames *blames, uint64_t pc, const uint8_t *code,
                                        size_t size);
