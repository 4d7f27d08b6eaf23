/* What a front end stands on: one connection, its processes and watches, and handlers for what
 * happens to them. Poll session_fd, and call session_dispatch when it is readable:
 *
 *     session_open(&settings, &handlers, context, &session);
 *     process_launch(session, &launch, &process);      or process_attach
 *     watch_add(process, "cfg.limit", &how, &watch);
 *     process_start(process);
 *
 * Every call waits for the daemon's reply, which does not depend on the target. A handler may call
 * anything but session_dispatch, session_wait, session_free and process_launch; only the `stop`
 * handler may call process_detach and watch_free.
 * What a handler is given lasts until it returns. */
#pragma once

#include "client/lib/hit/hit.h"
#include "client/lib/target/process.h"
#include "client/lib/watch/watch.h"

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

/* The strings of `settings` must outlive the session. */
MUST_USE struct error *session_open(const struct session_settings *settings,
                                    const struct session_handlers *handlers, void *context,
                                    struct session **session);
/* Every process runs on as it was, even if the daemon has died. Not from a handler. */
void session_detach(struct session *session);
/* It detaches first. */
void session_free(struct session *session);
DEFINE_CLEANUP(struct session *, session_free)

int session_fd(const struct session *session);
/* Whether a thread may get to one of the library's own stops, and wait there for session_dispatch.
 */
bool session_holds_threads(const struct session *session);
/* Handles what has come, without waiting. After an error, only session_free is of use. */
MUST_USE struct error *session_dispatch(struct session *session);
/* Waits until something comes, and handles it. */
MUST_USE struct error *session_wait(struct session *session);

/* Calls a handler, if the front end has it. */
#define SESSION_TELL(session, handler, ...)                                                        \
    ((session)->handlers.handler ? (session)->handlers.handler((session)->context, __VA_ARGS__)    \
                                 : (void)0)
