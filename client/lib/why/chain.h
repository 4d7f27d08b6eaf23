/* Follows a bad value back through its copies, one run for each, to the code that made it. */
#pragma once

#include "client/lib/why/verdict.h"

/* How far the search has come. A zeroed one, with `planner` and `subject` set, is at the failure.
 */
struct trail {
    struct planner *planner;
    const char *subject;              /* the bad value in words */
    const struct observation *before; /* NULL for the failure */
    unsigned depth;                   /* how many words lie between here and the failure */
    bool has_left_locals;             /* one of them was not a local variable */
    bool is_speculative;              /* a verdict of STRENGTH_PLAIN will be discarded */
    bool is_read_by_realloc;
};

struct verdict explain_leads(struct trail trail, const struct leads *leads);

/* The verdict for when the planner has no answer. `word` may be NULL. */
struct verdict verdict_of_obstacle(const struct trail *trail, const struct lead *word);

/* The verdict for a block that was accessed after its free. `store` is the write through the stale
 * pointer; if it is NULL, `use` is the stack of a read. */
struct verdict verdict_of_stale_use(struct evidence *evidence, const struct heap_block *block,
                                    const struct store *store, const struct stack *use);
struct verdict verdict_of_double_free(struct evidence *evidence, const struct heap_block *block);
/* The verdict for a write that has left its object, and reached `word`. */
struct verdict verdict_of_overrun(struct evidence *evidence, const struct store *store,
                                  const char *word, enum verdict_strength strength);

/* The live block that `base` points into, if `address` lies outside it. This may take a run. */
const struct heap_block *find_overrun_block(const struct trail *trail,
                                            const struct observation *when, uint64_t base,
                                            uint64_t address);
