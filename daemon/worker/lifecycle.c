/* Begins and ends the client's attachment to a process. */
#include "daemon/worker/lifecycle.h"

#include <fcntl.h>

#include "base/pidfd.h"
#include "base/proc.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/mappings.h"
#include "daemon/worker/resume_actions.h"
#include "daemon/worker/watchpoint.h"

/* A traced process ends with its last stop, which has the status. */
static void on_end(void *context)
{
    struct process *process = context;

    if (process->target.tracee)
        source_start(process->worker->more_to_run, 0);
    else
        process_ended(process, -1);
}

static struct process *process_new(struct worker *worker, pid_t pid)
{
    struct process *process = NEW(struct process);

    *process = (struct process){.target = {.host = &worker->host, .pid = pid, .dir = -1, .mem = -1},
                                .worker = worker,
                                .client_pid = host_client_number(&worker->host, pid),
                                .due = ARRAY_NEW(struct due_stop)};
    HASH_ADD(hh, worker->processes, target.pid, sizeof pid, process);
    return process;
}

static void make_stray(struct process *process)
{
    if (!TAKE_AS(process->is_stray, true))
        error_free(target_ask_broker(
            &process->target, (struct broker_request){.operation = BROKER_FORGET}, NULL, NULL));
    source_free(TAKE(process->end));
    mappings_free(TAKE(process->target.mappings));
}

static void process_free(struct process *process)
{
    make_stray(process);
    HASH_DEL(process->worker->processes, process);
    orders_clear(process);
    array_free(process->due);
    cleanup_close(&process->target.dir);
    cleanup_close(&process->target.mem);
    free(process);
}

struct error *process_attach(struct worker *worker, pid_t pid, const struct fd_list *proof,
                             struct process **result)
{
    AUTO(fd_list_close) struct fd_list own = {0};
    uint64_t admitted;

    if (!proof) {
        TRY(proof_open(pid, &own));
        proof = &own;
    }
    pid = proof->count == PROOF_FD_COUNT ? pidfd_pid(proof->fds[PROOF_PIDFD]) : 0;
    if (pid == getpid())
        return error_new(ERROR_INVALID, "process %d is this daemon itself", pid);
    TRY(broker_call(worker->host.broker, &(struct broker_request){.operation = BROKER_ADMIT}, proof,
                    &admitted, NULL));

    struct process *stray = process_find(worker, (pid_t)admitted);
    struct process *process = stray ?: process_new(worker, (pid_t)admitted);
    process->is_stray = false;
    if (stray)
        close(TAKE_FD(stray->target.mem));
    /* The loop makes it non-blocking, which would break the client's waitid on a shared one. */
    AUTO_CLOSE int pidfd = pidfd_open(process->target.pid, 0);
    struct error *error = pidfd < 0 ? error_errno("cannot attach to process %d", pid)
                          : stray   ? NULL
                                    : proc_open(process->target.pid, &process->target.dir);
    if (!error && pidfd_pid(proof->fds[PROOF_PIDFD]) != pid)
        error = error_new(ERROR_GONE, "process %d has ended", pid);
    if (error) {
        process_dismiss(process);
        return error;
    }
    process->target.mem = fcntl(proof->fds[PROOF_MEM], F_DUPFD_CLOEXEC, 0);
    process->end = source_readable(worker->host.loop, TAKE_FD(pidfd), on_end, process);
    target_reload(&process->target);
    *result = process;
    return NULL;
}

struct error *process_attach_machine(struct worker *worker, struct process **process)
{
    TRY(broker_call(worker->host.broker,
                    &(struct broker_request){.operation = BROKER_ADMIT_MACHINE}, NULL, NULL, NULL));
    *process = process_new(worker, WHOLE_MACHINE);
    (*process)->target.arch = arch_host();
    return NULL;
}

struct error *process_adopt(struct worker *worker, struct tracee *tracee,
                            const struct stop_rules *rules)
{
    struct process *process;

    if (!rules) {
        process = process_new(worker, tracee->pid);
        process->is_stray = true;
        process->target.tracee = tracee;
        process->target.dir = fcntl(tracee->dir, F_DUPFD_CLOEXEC, 0);
        target_reload(&process->target);
        return NULL;
    }
    TRY(process_attach(worker, tracee->pid, NULL, &process));
    process->target.tracee = tracee;
    process->seized = process->held = true;
    process->rules = *rules;
    tracee->overrides_job_control = rules->overrides_job_control;
    error_free(target_ask_broker(
        &process->target, (struct broker_request){.operation = BROKER_MAY_STOP}, NULL, NULL));
    return NULL;
}

void process_unseize(struct process *process)
{
    orders_expire(process);
    orders_clear(process);
    process->seized = process->held = false;
    process->rules = (struct stop_rules){0};
    if (process->target.tracee)
        process->target.tracee->overrides_job_control = false;
}

/* Call before tracing of the process ends. If it would run into the watches of others in the same
 * memory, those end too. */
static void sharers_leave(struct process *process)
{
    const struct tracee *tracee = process->target.tracee;
    const bool is_at_risk = tracee->threads && sharers_need_tracing(process);

    process->knows_sharers = false;
    for (struct process *other = process->worker->processes; other; other = other->hh.next) {
        if (!shares_with(other, tracee))
            continue;
        other->knows_sharers = false;
        if (is_at_risk)
            watches_end(other, "another process in the same memory is no longer traced");
    }
}

void process_untrace(struct process *process, bool leave_stopped)
{
    if (!process->target.tracee)
        return;
    sharers_leave(process);
    engines_release(&process->target);
    tracee_leave(TAKE(process->target.tracee), leave_stopped);
    orders_clear(process);
    utarray_clear(process->due);
    mappings_check(process->target.mappings);
}

/* A child that the client has not been told of would stay held for ever. */
void process_drop_due_stops(struct process *process)
{
    ARRAY_FOREACH (const struct due_stop, due, process->due) {
        const bool forked = due->reason == STOPPED_AT_FORK || due->reason == STOPPED_AT_VFORK;
        struct process *child = forked ? process_find(process->worker, (pid_t)due->detail) : NULL;

        if (child)
            process_dismiss(child);
    }
    utarray_clear(process->due);
}

void process_dismiss(struct process *process)
{
    watches_end(process, "removed");
    if (!sharers_need_tracing(process)) {
        process_detach(process, "removed", false);
        return;
    }
    process_drop_due_stops(process);
    make_stray(process);
    process_unseize(process);
}

void process_detach(struct process *process, const char *reason, bool leave_stopped)
{
    watches_end(process, reason);
    process_drop_due_stops(process);
    process_untrace(process, leave_stopped);
    process_free(process);
}

void process_ended(struct process *process, int status)
{
    struct stop_event stop = {.event = {.size = sizeof stop, .type = EVENT_STOP},
                              .reason = STOPPED_FOR_GOOD,
                              .detail = status};

    watches_end(process,
                mappings_take_exec(process->target.mappings) ? ENDED_BY_EXEC : ENDED_WITH_PROCESS);
    if (!process->is_stray)
        target_emit(&process->target, &stop.event);
    process_detach(process, ENDED_WITH_PROCESS, false);
}
