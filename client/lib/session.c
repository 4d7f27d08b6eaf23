/* Opens and closes a session, and routes each of the daemon's events to its process or watch. */
#include "client/lib/session.h"

#include <poll.h>
#include <sys/wait.h>

#include "client/lib/hit/crash_record.h"
#include "client/lib/target/launch.h"
#include "client/lib/target/leftover_traps.h"
#include "client/lib/target/system_wide.h"
#include "client/lib/watch/dispatch.h"
#include "client/lib/watch/reconcile.h"

struct error *session_open(const struct session_settings *settings,
                           const struct session_handlers *handlers, void *context,
                           struct session **result)
{
    AUTO(session_free) struct session *session = NEW(struct session);

    session->settings = *settings;
    session->handlers = *handlers;
    session->context = context;
    session->modules = module_cache_new();
    session->hit_reader = hit_reader_new();
    TRY(rpc_client_open(settings->socket, settings->expects_bpf, &session->rpc));
    *result = TAKE(session);
    return NULL;
}

struct error *process_launch(struct session *session, const struct launch *launch,
                             struct process **result)
{
    struct process *process;
    struct error *error = NULL;

    TRY(launch_exec(session, launch, &process));

    const pid_t child = process->pid;
    while (!error && session_find_pid(session, child)) {
        if (!process->is_launching) {
            *result = process;
            return NULL;
        }
        error = session_wait(session);
    }
    launch_abort(session, child);
    return error
               ?: error_new(ERROR_GONE, "%s ended before its first instruction",
                            launch->arguments[0]);
}

/* Frees the watches' state in a process that is about to be freed, with no call to the daemon. */
static void forget_watches(struct process *process)
{
    instances_forget(process, NULL);
    while (process->remote_watches)
        remote_watch_free(process->remote_watches);
}

struct error *process_detach(struct process *process, bool leave_stopped)
{
    if (process->has_ended)
        return NULL;
    forget_watches(process);
    return process_close(process, leave_stopped);
}

/* The newest goes first, since a vfork child's parent cannot be detached until that child has run.
 */
void session_detach(struct session *session)
{
    while (session->processes) {
        const UT_hash_table *table = session->processes->hh.tbl;

        error_free(process_detach(ELMT_FROM_HH(table, table->tail), false));
    }
}

void session_free(struct session *session)
{
    if (!session)
        return;
    /* Closing the socket would detach too, but only a call lets us wait until that is done. */
    session_detach(session);
    while (session->watches)
        watch_free(session->watches);
    system_wide_free(session->system_wide);
    rpc_client_hang_up(session->rpc);
    hit_reader_free(session->hit_reader);
    module_cache_free(session->modules);
    rpc_client_free(session->rpc);
    free(session);
}

int session_fd(const struct session *session)
{
    return rpc_client_events_fd(session->rpc);
}

bool session_holds_threads(const struct session *session)
{
    if (session->settings.follow_forks)
        return true;
    for (const struct process *process = session->processes; process; process = process->hh.next)
        if (process->remote_watches && process->remote_watches->is_internal)
            return true;
    return false;
}

static void follow_fork(struct process *parent, const struct stop_event *event)
{
    struct session *session = parent->session;
    const pid_t handle = event->detail;
    struct process *child;
    AUTO(error_free) struct error *error = process_adopt(session, handle, &child);

    if (error) {
        error_free(rpc_detach(session->rpc, handle, false));
        error = error_wrap(TAKE(error), "child process %d is not watched", handle);
        SESSION_TELL(session, notice, NULL, error->message);
    } else {
        instances_inherit(child, parent, event->tid);
        error_free(process_resume(child, NULL, 0, RESUME_ALL));
    }
}

/* Handles a fork or exec stop. Returns false for any other, which goes to the front end. Errors are
 * dropped: they mean that the process or the daemon has gone, and an event will report that. */
static bool follow_fork_or_exec(struct process *process, const struct stop_event *event)
{
    switch (event->reason) {
    case STOPPED_AT_FORK:
    case STOPPED_AT_VFORK:
        follow_fork(process, event);
        /* fall through */
    case STOPPED_AFTER_VFORK:
        error_free(rpc_release(process->session->rpc, process->handle, event->tid));
        return true;
    case STOPPED_AT_EXEC:
        instances_restart(process);
        error_free(process_resume(process, NULL, 0, RESUME_ALL));
        return true;
    default:
        return false;
    }
}

static void take_exec(struct process *process)
{
    struct session *session = process->session;
    AUTO(error_free) struct error *error = process_take_new_image(process);

    if (error)
        SESSION_TELL(session, notice, NULL, error->message);
}

/* Several threads may crash at once, and the first counts. But a container's first process survives
 * a signal that is merely sent to it, so another signal replaces the earlier one. */
static void take_crash(struct process *process, struct crash *crash)
{
    if (process->crash && process->crash->signal == crash->signal)
        crash_free(crash);
    else
        crash_free(TAKE_AS(process->crash, crash));
}

static void take_stop(struct process *process, struct remote_watch *remote,
                      const struct stop_event *event)
{
    struct session *session = process->session;
    struct stop stop = {.process = process, .event = event};

    if (event->reason == STOPPED_BY_EXIT) {
        const int status = (int)event->detail;

        if (process->crash && status >= 0 && !WIFSIGNALED(status))
            crash_free(TAKE(process->crash));
        process->has_ended = true;
        SESSION_TELL(session, exit, process, event->detail);
        forget_watches(process);
        process_free(process);
        return;
    }
    if (remote && (remote->is_internal || remote->only_pauses) && event->reason == STOPPED_AT_HIT) {
        if (remote->is_internal)
            instances_take_breakpoint(process, &remote->breakpoint, event);
        else
            dispatch_stop(remote, event->tid);
        error_free(rpc_release(session->rpc, event->event.pid, event->tid));
        return;
    }
    if (event->reason == STOPPED_AT_CRASH)
        take_crash(process, crash_from_stop(process, event));
    if (event->reason == STOPPED_AT_EXEC)
        take_exec(process);
    else if (!process->interpreter)
        process->is_starting = false;
    if (process->is_launching) {
        process->is_launching = false;
        process->is_stopped = true;
        process->last_stop = *event;
        return;
    }
    if (session->settings.follow_forks && follow_fork_or_exec(process, event))
        return;
    if (remote && event->reason == STOPPED_AT_HIT) {
        stop.watch = remote->watch;
        stop.is_filtered = !dispatch_stop(remote, event->tid);
    }
    process->is_stopped = true;
    process->last_stop = *event;
    SESSION_TELL(session, stop, &stop);
}

static void take_event(struct session *session, const struct event *event)
{
    struct process *process = session_find_process(session, event->pid);
    struct remote_watch *remote = remote_watch_find(session, event->watch);

    if (session->system_wide && system_wide_take_event(session->system_wide, event))
        return;
    if (event->type == EVENT_ENDED && process)
        leftover_traps_forget(&process->leftover_traps, event->watch);
    if (event->type == EVENT_STOP) {
        if (process)
            take_stop(process, remote, (const struct stop_event *)event);
    } else if (event->type == EVENT_MAPPING) {
        if (process)
            process_take_mapping(process, (const struct mapping_event *)event);
    } else if (event->type == EVENT_CRASH) {
        if (process)
            take_crash(process, crash_from_record(process, (const struct hit_event *)event));
    } else if (event->type == EVENT_THREAD && process && process->awaited_threads) {
        instances_take_thread(process, (const struct hit_event *)event);
    } else if (remote) {
        dispatch_event(remote, event);
    } else if (event->type == EVENT_NOTICE) {
        SESSION_TELL(session, notice, NULL, ((const struct watch_event *)event)->text);
    } else if (process) {
        SESSION_TELL(session, record, process, event);
    }
}

struct error *session_dispatch(struct session *session)
{
    TRY(rpc_client_receive(session->rpc));
    for (;;) {
        const struct event *event;

        TRY(rpc_client_next_event(session->rpc, &event));
        if (!event)
            return NULL;
        take_event(session, event);
    }
}

struct error *session_wait(struct session *session)
{
    poll(&(struct pollfd){.fd = session_fd(session), .events = POLLIN}, 1, -1);
    return session_dispatch(session);
}
