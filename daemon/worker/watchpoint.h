/* Arms and ends the client's watches. Each has one probe, or one for each thread if it is
 * thread-local. The attachment owns its watches. */
#pragma once

#include "daemon/engine/probe.h"
#include "daemon/worker/attachment.h"

/* Why the watches end when the client loses its right to trace the process. */
#define ACCESS_LOST                                                                                \
    "the process changed its user, or is no longer dumpable: only root may watch it now"

struct watchpoint {
    uint32_t id;
    struct attachment *process;
    enum engine_name engine;
    enum stop_scope scope;
    bool is_thread_local; /* its address is an offset from each thread pointer */
    bool is_listed;
    struct probe pattern; /* each probe starts as a copy of this; it is never armed itself */
    UT_array *probes;
    struct drop_counts drops; /* the counts left over from probes that have been removed */
    UT_hash_handle hh;
    struct watchpoint *prev, *next; /* the other watches of the process */
};

/* Whether it is on one or all of the copies of a thread-local. It may then have no probe. */
static inline bool watchpoint_is_on_copies(const struct watchpoint *watch)
{
    return watch->is_thread_local || watch->pattern.owner;
}

/* Arms a copy of `wanted`, whose `process`, `probes` and links are ignored. A failure leaves
 * nothing armed. */
MUST_USE struct error *watchpoint_add(struct attachment *process, const struct watchpoint *wanted,
                                      struct watchpoint **watch);
struct watchpoint *watchpoint_find(const struct worker *worker, uint32_t id);
struct probe *watchpoint_first_probe(const struct watchpoint *watch);

/* Tells the broker of the watch, for ListWatches and the journal. */
void watchpoint_list(struct watchpoint *watch, const char *label);

/* Disarms the watch, sends its last hits and its `ended` event, and frees it. */
void watchpoint_end(struct watchpoint *watch, const char *reason);
/* Ends every watch of the process, and its sampling. */
void watchpoints_end(struct attachment *process, const char *reason);
/* Ends the watches that need the process to be traced. */
void watchpoints_end_traced(struct attachment *process, const char *reason);
/* Ends the watches that an engine has aborted, and moves those that must change their engine. */
void watchpoints_end_aborted(struct attachment *process);

/* A timer's callback, with the worker as `context`. It looks for writes that no slot has seen, and
 * restarts the timer for as long as slots are armed. */
void watchpoints_sweep(void *context);

/* Whether a race between threads has been found on the hit's bytes since the hit. */
bool watchpoint_has_raced(const struct worker *worker, const struct hit_event *hit);

/* Call before delayed hits are judged. No unhandled trap is older than `time`. See
 * `count_coming_races` in struct engine. */
void watchpoints_count_coming_races(const struct worker *worker, uint64_t time, bool may_stop);
/* Sends the delayed hits now, and marks those that a race is known or about to put in doubt. */
void watchpoints_release_hits(const struct worker *worker);
