/* The life of the heap blocks that have held one address, and the age of a pointer into them. */
#pragma once

#include "client/lib/why/planner.h"

struct heap_block {
    uint64_t address;
    uint64_t size;                   /* 0 if unknown */
    struct stack *allocated, *freed; /* `freed` is NULL while it lives */
    struct stack *freed_again;       /* NULL unless it was freed twice */

    /* The orders of those events in their run. */
    uint64_t allocated_at, freed_at;
    size_t allocator;
    uint64_t moved_from;               /* the block that realloc copied, or 0 */
    const struct heap_block *previous; /* the block that held the address before, or NULL */
};

/* The last block of an answer, which the evidence owns; NULL if there is none. */
const struct heap_block *blocks_of(struct evidence *evidence, const struct answer *answer);
/* The last of those blocks that was allocated before `order`, or NULL. */
const struct heap_block *block_at(const struct heap_block *last, uint64_t order);

/* Whether the pointer is in the block, or just past its end. */
bool block_reaches(const struct heap_block *block, uint64_t pointer);
/* Whether the block had been freed by then. */
static inline bool block_is_free_at(const struct heap_block *block, uint64_t order)
{
    return block && block->freed && block->freed_at < order;
}

/* Follows a pointer back by one copy, and returns where it came from, or NULL. It moves `*when` to
 * that copy, or sets it to NULL. `result` may be NULL. */
const struct lead *pointer_step_back(struct planner *planner, const struct lead *pointer,
                                     uint64_t heap_address, const struct observation **when,
                                     const struct answer **result);

enum pointer_age { AGE_UNKNOWN, AGE_FRESH, AGE_STALE };

struct pointer_history {
    enum pointer_age age;
    const struct heap_block *block; /* of a stale pointer: the one that it was meant for */
};

/* Whether the pointer through which `address` was accessed, at the moment `when`, is left over from
 * a block that has been freed. It follows the pointer through at most `copies` copies. */
struct pointer_history pointer_history(struct planner *planner, const struct lead *pointer,
                                       const struct observation *when, uint64_t address,
                                       const struct heap_block *block, unsigned copies);
