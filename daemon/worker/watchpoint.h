/* The client's watches. Each has one probe, or one for each thread if it is thread-local. */
#pragma once

#include "daemon/engine/probe.h"
#include "daemon/worker/attachment.h"

/* Why the watches end when the client loses its right to trace the process. */
#define ACCESS_LOST                                                                                \
    "the process changed its user, or is no longer dumpable: only root may watch it now"

struct watch {
    uint32_t id;
    struct process *process;
    enum engine_kind engine;
    enum hold hold;
    bool is_thread_local, is_listed;
    struct probe pattern; /* never armed itself */
    UT_array *probes;
    struct tally tally; /* what the probes of ended threads had left */
    uint64_t suspicion; /* for probe_look_for_change */
    UT_hash_handle hh;
    struct watch *prev, *next; /* of the process */
};

/* Arms a copy of `wanted`, of which `process`, `probes` and the links are not used. */
MUST_USE struct error *watch_add(struct process *process, const struct watch *wanted,
                                 struct watch **watch);
struct watch *watch_find(const struct worker *worker, uint32_t id);
struct probe *watch_first_probe(const struct watch *watch);

/* Tells the broker of it, for ListWatches and the journal. */
void watch_list(struct watch *watch, const char *label);

/* Sends its last hits and its `ended` event, and frees it. */
void watch_end(struct watch *watch, const char *reason);
/* And its sampling. */
void watches_end(struct process *process, const char *reason);
/* Those that need the process to be traced. */
void watches_end_traced(struct process *process, const char *reason);
/* Those that an engine has given up. */
void watches_end_given_up(struct process *process);

/* Looks for writes that no slot has seen, and comes back while there are slots. `context` is
 * the worker. */
void watches_sweep(void *context);

/* For thread-local watches. */
void watches_add_thread(struct process *process, struct thread *thread);
void watches_remove_thread(struct process *process, pid_t tid);

/* Whether a race has come to light since the hit. */
bool watch_has_raced(const struct worker *worker, const struct hit_event *hit);
