/* Owns everything that `why` learns, from its first run to its verdict. Findings from different
 * runs point to each other, so they are all freed together. */
#pragma once

#include "client/lib/hit/hit.h"
#include "debuginfo/types/pool.h"

/* A pair of functions of the program's own allocator. */
struct allocator_names {
    const char *allocate, *free;
};

struct evidence {
    UT_array *pool; /* for POOL_NEW and pool_keep */
    UT_array *stacks, *hits;
    const struct allocator_names *allocators;
    size_t allocator_count;
    UT_array *doubtful_stacks;
};

/* `allocators` must outlive the result, which must be freed before the session is. */
NEVER_NULL struct evidence *evidence_new(const struct allocator_names *allocators, size_t count);
void evidence_free(struct evidence *evidence);

/* Notes that the innermost line of the program's own code in a kept stack may be the wrong one. */
void evidence_doubt_line(struct evidence *evidence, struct stack *stack);
bool evidence_is_line_doubtful(const struct evidence *evidence, const struct stack *stack);

/* These return something that lasts until evidence_free. */
struct stack *evidence_keep_stack(struct evidence *evidence, struct stack *stack);
const struct hit *evidence_copy_hit(struct evidence *evidence, const struct hit *hit);
PRINTF_LIKE(2, 3) const char *evidence_format(struct evidence *evidence, const char *format, ...);
