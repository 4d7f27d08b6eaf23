/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Defines what the inline engine's code in a target publishes about one watch. Its stores raise no
 * trap, so whoever handles a trap on the same bytes learns the old value from here. The BPF program
 * compiles this too. */
#pragma once

#include <stdint.h>

/* The most aligned words that a watch or a store of 64 bytes can touch. */
enum { INLINE_WORDS = 9 };

/* A page that the engine moves over a watched one lies within this distance after the progress. */
enum { INLINE_PAGES_REACH = 9 << 20 };

struct inline_counts {
    /* Twice the number of patched stores, plus one while a store is being made. */
    uint64_t version;
    /* How many patched stores came before the latest gap, or -1. A gap is a change that something
     * else has made. It is published before the next patched store overwrites it. */
    int64_t gap_at;
};

/* The values are the aligned words that hold the watched bytes. */
struct inline_progress {
    struct inline_counts counts;
    uint64_t last[INLINE_WORDS]; /* as the latest patched store or gap left them */
    uint64_t gap_old[INLINE_WORDS], gap_new[INLINE_WORDS];
};
