/* The client's watches. Each has one probe, or one for each thread if it is thread-local. */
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
    enum stop_scope hold;
    bool is_thread_local, is_listed;
    struct probe pattern; /* never armed itself */
    UT_array *probes;
    struct drop_counts drops; /* what the probes of ended threads had left */
    uint64_t suspicion;       /* for probe_look_for_change */
    UT_hash_handle hh;
    struct watchpoint *prev, *next; /* of the process */
};

/* Arms a copy of `wanted`, of which `process`, `probes` and the links are not used. */
MUST_USE struct error *watchpoint_add(struct attachment *process, const struct watchpoint *wanted,
                                      struct watchpoint **watch);
struct watchpoint *watchpoint_find(const struct worker *worker, uint32_t id);
struct probe *watchpoint_first_probe(const struct watchpoint *watch);

/* Tells the broker of it, for ListWatches and the journal. */
void watchpoint_list(struct watchpoint *watch, const char *label);

/* Sends its last hits and its `ended` event, and frees it. */
void watchpoint_end(struct watchpoint *watch, const char *reason);
/* And its sampling. */
void watchpoints_end(struct attachment *process, const char *reason);
/* Those that need the process to be traced. */
void watchpoints_end_traced(struct attachment *process, const char *reason);
/* Those that an engine has given up. */
void watchpoints_end_aborted(struct attachment *process);

/* Looks for writes that no slot has seen, and comes back while there are slots. `context` is
 * the worker. */
void watchpoints_sweep(void *context);

/* For thread-local watches. */
void watchpoints_add_thread(struct attachment *process, struct thread *thread);
void watchpoints_remove_thread(struct attachment *process, pid_t tid);

/* Whether a race has come to light since the hit. */
bool watchpoint_has_raced(const struct worker *worker, const struct hit_event *hit);
