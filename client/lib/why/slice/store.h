/* Explains one write to a watched word, while its thread is stopped: who made it, whether it stayed
 * within its object, and where its value came from. */
#pragma once

#include "client/lib/why/slice/lead.h"

struct store {
    const struct hit *hit;
    struct stack *stack;
    struct word word;           /* with its new value */
    struct library_call callee; /* the library function that made it */
    bool is_by_kernel;
    uint8_t size; /* how many of the word's bytes it wrote */
    struct memory_use use;
    struct frame_identity owner; /* the frame that held the word then */

    /* Where the value came from. It is empty if the value is not from the program's memory. */
    struct leads sources;
    /* If the arguments of the library call are unknown: the site at which another run finds them.
     */
    const struct lead *call;
};

/* `record` is the hit's, and `word` is the lead that is watched. The evidence owns the result. It
 * is NULL for a trap that wrote nothing to the word, as a masked store may cause. */
const struct store *store_explain(const struct subject *subject, const struct hit_event *record,
                                  const struct lead *word);

/* Completes a store that has `call` set, for a thread that has stopped at that site. Returns NULL
 * if this call does not write the word. */
const struct store *store_complete(struct snapshot *snapshot, const struct store *store,
                                   const struct lead *word);

/* Whether it computed the new value from the old one, as `n++` does. */
bool store_is_update(const struct store *store);
