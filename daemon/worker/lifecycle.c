/* Begins and ends the client's attachment to a process. */
#include "daemon/worker/lifecycle.h"

#include <fcntl.h>

#include "base/pidfd.h"
#include "base/proc.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/mappings.h"
#include "daemon/worker/resume_actions.h"
#include "daemon/worker/watchpoint.h"

/* The pidfd says that the process has exited. If it is traced, its last stop has the status. */
static void on_end(void *context)
{
    struct attachment *process = context;

    if (process->target.tracee)
        source_start(process->worker->more_to_run, 0);
    else
        attachment_ended(process, -1);
}

static struct attachment *attachment_new(struct worker *worker, pid_t pid)
{
    struct attachment *process = NEW(struct attachment);

    *process =
        (struct attachment){.target = {.host = &worker->host, .pid = pid, .dir = -1, .mem = -1},
                            .worker = worker,
                            .client_pid = host_client_number(&worker->host, pid),
                            .pending = ARRAY_NEW(struct pending_stop)};
    HASH_ADD(hh, worker->processes, target.pid, sizeof pid, process);
    return process;
}

static void make_implicit(struct attachment *process)
{
    if (!TAKE_AS(process->is_implicit, true))
        error_free(target_ask_broker(
            &process->target, (struct broker_request){.operation = BROKER_FORGET}, NULL, NULL));
    source_free(TAKE(process->end));
    mappings_free(TAKE(process->target.mappings));
}

static void attachment_free(struct attachment *process)
{
    make_implicit(process);
    HASH_DEL(process->worker->processes, process);
    resume_actions_clear(process);
    array_free(process->pending);
    cleanup_close(&process->target.dir);
    cleanup_close(&process->target.mem);
    free(process);
}

struct error *attachment_open(struct worker *worker, pid_t pid, const struct fd_list *access_fds,
                              struct attachment **result)
{
    AUTO(fd_list_close) struct fd_list own = {0};
    uint64_t admitted;

    if (!access_fds) {
        TRY(access_fds_open(pid, &own));
        access_fds = &own;
    }
    pid = access_fds->count == ACCESS_FD_COUNT ? pidfd_pid(access_fds->fds[ACCESS_FDS_PIDFD]) : 0;
    if (pid == getpid())
        return error_new(ERROR_INVALID, "process %d is this daemon itself", pid);
    TRY(broker_call(worker->host.broker, &(struct broker_request){.operation = BROKER_ADMIT},
                    access_fds, &admitted, NULL));

    struct attachment *implicit = attachment_find(worker, (pid_t)admitted);
    struct attachment *process = implicit ?: attachment_new(worker, (pid_t)admitted);
    process->is_implicit = false;
    if (implicit)
        close(TAKE_FD(implicit->target.mem));
    /* The event loop makes its pidfd non-blocking, which would break the client's waitid if we
     * shared the client's. So we open our own. */
    AUTO_CLOSE int pidfd = pidfd_open(process->target.pid, 0);
    struct error *error = pidfd < 0  ? error_errno("cannot attach to process %d", pid)
                          : implicit ? NULL
                                     : proc_open(process->target.pid, &process->target.dir);
    if (!error && pidfd_pid(access_fds->fds[ACCESS_FDS_PIDFD]) != pid)
        error = error_new(ERROR_GONE, "process %d has ended", pid);
    if (error) {
        attachment_dismiss(process);
        return error;
    }
    process->target.mem = fcntl(access_fds->fds[ACCESS_FDS_MEM], F_DUPFD_CLOEXEC, 0);
    process->end = source_readable(worker->host.loop, TAKE_FD(pidfd), on_end, process);
    target_reload(&process->target);
    *result = process;
    return NULL;
}

struct error *attachment_open_system_wide(struct worker *worker, struct attachment **process)
{
    TRY(broker_call(worker->host.broker,
                    &(struct broker_request){.operation = BROKER_ADMIT_MACHINE}, NULL, NULL, NULL));
    *process = attachment_new(worker, WHOLE_MACHINE);
    (*process)->target.arch = arch_host();
    return NULL;
}

struct error *attachment_adopt(struct worker *worker, struct tracee *tracee,
                               const struct stop_rules *rules)
{
    struct attachment *process;

    if (!rules) {
        process = attachment_new(worker, tracee->pid);
        process->is_implicit = true;
        process->target.tracee = tracee;
        process->target.dir = fcntl(tracee->dir, F_DUPFD_CLOEXEC, 0);
        target_reload(&process->target);
        return NULL;
    }
    TRY(attachment_open(worker, tracee->pid, NULL, &process));
    process->target.tracee = tracee;
    process->seized = process->is_stopped = true;
    process->rules = *rules;
    process->target.follows_forks = rules->forks;
    tracee->overrides_job_control = rules->overrides_job_control;
    error_free(target_ask_broker(
        &process->target, (struct broker_request){.operation = BROKER_MAY_STOP}, NULL, NULL));
    return NULL;
}

void attachment_unseize(struct attachment *process)
{
    resume_actions_expire(process);
    resume_actions_clear(process);
    process->seized = process->is_stopped = false;
    process->rules = (struct stop_rules){0};
    process->target.follows_forks = false;
    if (process->target.tracee)
        process->target.tracee->overrides_job_control = false;
}

/* Call before tracing of the process ends. If it would run into the watches of others in the same
 * memory, those end too. */
static void sharers_leave(struct attachment *process)
{
    const struct tracee *tracee = process->target.tracee;
    const bool is_at_risk = tracee->threads && sharers_need_tracing(process);

    process->knows_sharers = false;
    for (struct attachment *other = process->worker->processes; other; other = other->hh.next) {
        if (!shares_with(other, tracee))
            continue;
        other->knows_sharers = false;
        if (is_at_risk)
            watchpoints_end(other, "another process in the same memory is no longer traced");
    }
}

static void release_tracee(struct attachment *process, bool leave_stopped)
{
    const bool uses_bpf = process->target.tracee->bpf_following == FOLLOWING_GRANTED;

    tracee_release(TAKE(process->target.tracee), leave_stopped);
    if (uses_bpf)
        call_stops_end_bpf_following(&process->target);
    resume_actions_clear(process);
    utarray_clear(process->pending);
    mappings_check(process->target.mappings);
}

/* Detaching from a vfork child's parent waits a moment for the child to call exec, so a child that
 * was traced only for the parent's watches goes first. */
static void untrace_vfork_children(const struct attachment *process)
{
    const struct tracee *tracee = process->target.tracee;

    for (const struct thread *thread = tracee->threads; thread; thread = thread->next) {
        struct attachment *child = thread->stop.kind == STOP_VFORK
                                       ? attachment_find(process->worker, thread->stop.detail)
                                       : NULL;

        if (child && child->is_implicit && shares_with(child, tracee) &&
            !breakpoints_any(tracee->breakpoints)) {
            engines_release(&child->target);
            release_tracee(child, false);
        }
    }
}

void attachment_untrace(struct attachment *process, bool leave_stopped)
{
    if (!process->target.tracee)
        return;
    sharers_leave(process);
    engines_release(&process->target);
    untrace_vfork_children(process);
    release_tracee(process, leave_stopped);
}

/* A child that the client has not been told of would otherwise stay stopped for ever. */
void attachment_drop_pending_stops(struct attachment *process)
{
    ARRAY_FOREACH (const struct pending_stop, pending, process->pending) {
        const bool forked =
            pending->reason == STOPPED_AT_FORK || pending->reason == STOPPED_AT_VFORK;
        struct attachment *child =
            forked ? attachment_find(process->worker, (pid_t)pending->detail) : NULL;

        if (child)
            attachment_dismiss(child);
    }
    utarray_clear(process->pending);
}

void attachment_dismiss(struct attachment *process)
{
    watchpoints_end(process, "removed");
    if (!sharers_need_tracing(process)) {
        attachment_close(process, "removed", false);
        return;
    }
    attachment_drop_pending_stops(process);
    /* The broker is about to forget the process, so no thread may go on relying on BPF. */
    tracee_freeze(process->target.tracee, FREEZE_CODE);
    process->target.tracee->bpf_following = FOLLOWING_REFUSED;
    make_implicit(process);
    attachment_unseize(process);
}

void attachment_close(struct attachment *process, const char *reason, bool leave_stopped)
{
    watchpoints_end(process, reason);
    attachment_drop_pending_stops(process);
    attachment_untrace(process, leave_stopped);
    attachment_free(process);
}

void attachment_ended(struct attachment *process, int status)
{
    struct stop_event stop = {.event = {.size = sizeof stop, .type = EVENT_STOP},
                              .reason = STOPPED_BY_EXIT,
                              .detail = status};

    watchpoints_end(process, mappings_take_exec(process->target.mappings) ? ENDED_BY_EXEC
                                                                          : ENDED_WITH_PROCESS);
    if (!process->is_implicit)
        target_emit(&process->target, &stop.event);
    attachment_close(process, ENDED_WITH_PROCESS, false);
}
