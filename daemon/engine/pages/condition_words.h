/* Conditions on large watches. A condition runs with only 64 bytes each of `old` and `new`. So for
 * a larger watch, those are filled at each hit with just the words that the condition reads. */
#pragma once

#include "base/memory.h"
#include "proto/evaluate.h"

struct condition_words {
    size_t count;
    /* Of each word in the watch; or CONDITION_ELEMENT or CONDITION_ACCESSED. */
    uint64_t offsets[VALUE_WORDS];
    uint32_t element_size; /* 0 unless it uses CONDITION_ELEMENT */
};

/* Lists the words that a validated condition reads, and rewrites it to read them from the packed
 * `old` and `new`. On failure the condition is unchanged. */
MUST_USE struct error *condition_words_assign(struct condition_words *words,
                                              struct condition *condition);
