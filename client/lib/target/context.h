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
    const char *socket; /* as for rpc_client_open */
    struct stack_rules stacks;
    /* Watches pass to child processes, and are looked up again after exec. The front end then hears
     * of no fork or exec stops. */
    bool follow_forks;
    bool wants_pointees; /* hits say where their pointers lead */
};

struct stop {
    struct process *process;
    const struct stop_event *event;
    struct watch *watch; /* at a hit; NULL if the watch is not one of watch_add's, or was freed */
    bool is_filtered;    /* the hit was hidden on this side, so it is no reason to stay stopped */
};

/* Any may be NULL. */
struct session_handlers {
    void (*hit)(void *context, const struct hit *hit);
    /* Traps that made no hit, at their place in the stream. */
    void (*tally)(void *context, const struct watch *watch, const struct tally *tally);
    void (*change)(void *context, const struct watch_change *change);
    /* Something limits what can be seen. `watch` may be NULL. */
    void (*notice)(void *context, const struct watch *watch, const char *message);
    /* The process is held until process_resume. The library's own stops never get here. */
    void (*stop)(void *context, const struct stop *stop);
    /* The process is freed after this. `status` is as from wait(2), or -1 if unknown. */
    void (*exit)(void *context, struct process *process, int status);
    /* Steps, captured threads, and the records of watches made directly by rpc_add_watch. */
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
    struct system_wide *system_wide; /* if it watches the whole machine */
};

/* Calls a handler, if the front end has it. */
#define SESSION_TELL(session, handler, ...)                                                        \
    ((session)->handlers.handler ? (session)->handlers.handler((session)->context, __VA_ARGS__)    \
                                 : (void)0)
