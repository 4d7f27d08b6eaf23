/* Gets questions answered within the runs that are allowed. An answer counts only if its run has
 * failed in the same way as the first, on the same words. */
#pragma once

#include "client/lib/why/experiment.h"

struct planner {
    struct session *session;
    struct replay *replay;
    struct evidence *evidence;
    unsigned runs_max;
    /* Called before each run but the first, with its number and its purpose. */
    void (*announce)(void *context, unsigned run, const char *purpose);
    void *context;

    /* The rest starts as zero, and is the planner's to set. */
    unsigned runs;
    struct outcome first; /* the failure that is being explained */
    /* The runs have settled on another failure, which is now `first`. Until the caller clears this,
     * no question is answered. */
    bool has_new_failure;
    const char *obstacle; /* why the last question got no answer */
    struct error *error;  /* it ends all runs; the caller takes it */

    UT_array *answers; /* of const struct answer * */
    uint64_t run_time;
    bool has_failure_clock;
    uint64_t failure_clock;
    bool has_seen_hot_word, hooks_work, hooks_disturb;
};

void planner_done(struct planner *planner);

/* Runs the command until it fails, and sets `first`. Its `failure` stays NULL if it never does. */
MUST_USE struct error *planner_find_failure(struct planner *planner);

/* The first inquiry is the one that must be answered; any others are watched in the same run.
 * Returns NULL, with `obstacle` set, if there is no answer. An earlier answer is used where it will
 * do. */
const struct answer *planner_ask(struct planner *planner, const struct question *question);

static inline unsigned planner_runs_left(const struct planner *planner)
{
    return planner->runs_max - planner->runs;
}

/* The last observation for the lead that came before `order`, or NULL. */
const struct observation *answer_last(const struct answer *answer, const struct lead *lead,
                                      uint64_t order);
/* The same, but for a word it is the last write that left the lead's value there. */
const struct observation *answer_find(const struct answer *answer, const struct lead *lead);
/* Whether nothing of the lead was missed. */
bool answer_is_whole(const struct answer *answer, const struct lead *lead);
