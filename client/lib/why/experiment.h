/* One run of the command that answers a question about the past: which writes were made to some
 * words, or how some instructions ran, before a given moment. */
#pragma once

#include "client/lib/why/heap_hooks.h"
#include "client/lib/why/replay.h"
#include "client/lib/why/slice/store.h"

enum { QUESTION_LEADS_MAX = 3 };

/* Something to look at: the word of a LEAD_WORD, or the sites of a LEAD_DOUBT. */
struct inquiry {
    const struct lead *lead;
    /* For a SITE_COPY_CALL: the store that it is to complete, and the word that was written. */
    const struct store *store;
    const struct lead *word;
};

/* A write to a word, or an arrival at a site. It also names that moment for later runs. */
struct observation {
    struct inquiry inquiry;
    uint64_t order; /* among all that its run has seen */
    uint64_t pc, sp;
    uint64_t value; /* that was written, or the address that the site's instruction loaded */

    const struct store *store; /* of a write, or of a SITE_COPY_CALL */
    struct leads leads;        /* of any other site */
    bool is_mapped;            /* at a SITE_USE: whether `value` is a valid address */

    /* To find it again: how many like it came later in its run or, if it was seen only because the
     * watch was armed by the clock, before the clock's next tick. */
    size_t later;
    bool is_timed, has_clock;
    uint64_t clock, recent_clock;
};

struct question {
    struct inquiry inquiries[QUESTION_LEADS_MAX];
    size_t count;
    const struct observation *before; /* NULL for the failure */
    uint64_t heap_address;            /* whose blocks are wanted, or 0 */
};

/* How to run an experiment. A word or a site that is hit very often is watched only from a late
 * time of the clock on. */
struct plan {
    bool uses_hooks;
    bool is_hot[QUESTION_LEADS_MAX], is_heap_hot;
    bool has_window;
    uint64_t window_start, window_end;
};

/* All that it points to is the evidence's. Everything in it came before the question's moment. */
struct answer {
    struct question question;
    const struct observation *observations; /* in order */
    size_t observation_count;
    bool is_whole[QUESTION_LEADS_MAX]; /* nothing was missed since the program's start */
    bool is_filtered;                  /* some writes were left out for their values */
    bool values_vary; /* the value at the question's moment was not that of the earlier run */

    bool has_heap, is_heap_whole;
    const struct heap_event *heap_events;
    size_t heap_event_count;

    bool has_clock;
    uint64_t clock, recent_clock; /* at the question's moment */
};

struct experiment;

/* It updates `plan` with what it learns. Both arguments must outlive it. */
NEVER_NULL struct experiment *experiment_new(struct replay *replay, struct evidence *evidence,
                                             const struct question *question, struct plan *plan);
void experiment_free(struct experiment *experiment);
DEFINE_CLEANUP(struct experiment *, experiment_free)

struct observer experiment_observer(struct experiment *experiment);

/* Whether it has ended its run early, to be made again with `uses_hooks`. */
bool experiment_needs_hooks(const struct experiment *experiment);
/* Once the run has failed as it should. Returns NULL if the question's moment never came. */
struct answer *experiment_answer(struct experiment *experiment, const struct outcome *outcome);
