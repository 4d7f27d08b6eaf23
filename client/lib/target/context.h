/* The state of a session, and the handlers through which every layer of the library reports to the
 * front end. session.h has the functions that open, run and close a session. */
#pragma once

#include "client/lib/analysis/stack_cache.h"
#include "proto/event.h"

struct hit;
struct process;
struct watch;
struct watch_change;

struct session_settings {
    const char *socket; /* see rpc_client_open */
    struct stack_rules stacks;
    /* Child processes inherit the watches, and names are looked up again after exec. The library
     * then handles fork and exec stops itself, and the front end gets none. */
    bool follow_forks;
    /* A process that a signal such as SIGSEGV or SIGABRT ends has its `crash` set for the `exit`
     * handler, provided that it is traced or has a watch on the bpf engine. A traced one also stops
     * first, at STOPPED_AT_CRASH. */
    bool reports_crashes;
    bool user_only;      /* a seized process's system calls need not stop; see Seize */
    bool expects_bpf;    /* a private daemon starts to load its BPF programs at once */
    bool wants_pointees; /* hits describe what their pointers point to */
};

struct stop {
    struct process *process;
    const struct stop_event *event;
    /* Whose hit it is; NULL for other stops, a raw watch, or a watch that has been freed. */
    struct watch *watch;
    /* The library has filtered the hit out, so the front end should resume the process. */
    bool is_filtered;
};

/* Each may be NULL. `context` is the one that was given to session_open. */
struct session_handlers {
    void (*hit)(void *context, const struct hit *hit);
    /* Counts of traps that were filtered, merged or lost, in order with the hits. */
    void (*drops)(void *context, const struct watch *watch, const struct drop_counts *drops);
    void (*change)(void *context, const struct watch_change *change);
    /* A warning that some accesses cannot be seen, or not exactly. `watch` may be NULL. */
    void (*notice)(void *context, const struct watch *watch, const char *message);
    /* The process has stopped, and stays so until process_resume. Stops at a watch's internal
     * breakpoints are not passed on. */
    void (*stop)(void *context, const struct stop *stop);
    /* The process has ended, and is freed after this. `status` is as from wait(2), or -1 if
     * unknown. */
    void (*exit)(void *context, struct process *process, int status);
    /* All other records: steps, captured threads, samples, and those of raw watches. */
    void (*record)(void *context, struct process *process, const struct event *event);
};

/* Read-only outside the library. */
struct session {
    struct session_settings settings;
    struct session_handlers handlers;
    void *context;
    struct rpc_client *rpc;
    struct module_cache *modules;
    struct process *processes;           /* a hash by `handle` */
    struct remote_watch *remote_watches; /* a hash by `id` */
    struct watch *watches;               /* a list */
    struct hit_reader *hit_reader;
    struct system_wide *system_wide; /* NULL unless it watches the whole machine */
};

/* Calls a handler, if the front end has it. */
#define SESSION_TELL(session, handler, ...)                                                        \
    ((session)->handlers.handler ? (session)->handlers.handler((session)->context, __VA_ARGS__)    \
                                 : (void)0)
