/* Conditions on watches that are larger than the `old` and `new` that a condition runs with. Those
 * become cells, each of which is filled at a hit with one word that the condition reads. */
#pragma once

#include "base/memory.h"
#include "proto/evaluate.h"

struct condition_words {
    size_t count;
    uint64_t offsets[VALUE_WORDS]; /* in the watch; or CONDITION_ELEMENT or CONDITION_ACCESSED */
    uint32_t element_size;         /* 0 if it reads no element */
};

/* Rewrites the condition, which has been checked. */
MUST_USE struct error *condition_words_assign(struct condition_words *words,
                                              struct condition *condition);
