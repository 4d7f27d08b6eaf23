/* Finds the instruction that made an access. On x86 a slot traps after the access, when the pc is
 * already on whatever comes next. An instruction is named only if its operands agree with the
 * watched bytes. */
#pragma once

#include "client/lib/analysis/stack_cache.h"
#include "proto/event.h"

struct instruction {
    struct insn insn;
    char text[INSN_TEXT_MAX];
};

/* A slot can trap with no access to its bytes: on an element that a mask leaves out, or on a flush
 * of their cache line. */
enum access_certainty {
    ACCESS_PROVEN,
    ACCESS_POSSIBLE,
    ACCESS_NOT_SHOWN, /* nothing points to an access, so the trap is counted but makes no hit */
};

struct access_insn {
    enum access_certainty certainty;
    bool has_pc;
    uint64_t pc;
    const struct instruction *instruction; /* NULL if unknown */
    enum top_frame frame;
    bool reads, writes;     /* both are false if the direction is unknown */
    uint64_t address, size; /* the bytes that it touched; `size` is 0 if unknown */
};

struct insn_cache;

struct insn_cache *insn_cache_new(struct address_space *space);
void insn_cache_free(struct insn_cache *insn_cache);

/* Fills in `access_insn` for a hit. `stack` reads the hit's copy of the stack. The cache owns the
 * instruction, which is valid until the next call. */
void access_insn_find(struct insn_cache *insn_cache, const struct hit_event *hit,
                      const struct memory *stack, struct access_insn *access_insn);

/* Decodes the `size` bytes of `code`, which were read at `pc`. Returns NULL if they are no
 * instruction. The result is valid until the next call. */
const struct instruction *insn_cache_decode(struct insn_cache *insn_cache, uint64_t pc,
                                            const uint8_t *code, size_t size);
