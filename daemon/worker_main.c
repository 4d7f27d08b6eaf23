/* The entry point of a worker, the process that serves one client. However the worker ends, it
 * restores every target first. */
#include "daemon/worker_main.h"

#include <event2/event.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "daemon/engine/bpf/reader.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/missed_writes.h"
#include "daemon/engine/sdtrig/device.h"
#include "daemon/tracee/idle_threads.h"
#include "daemon/worker/control.h"
#include "daemon/worker/crash_handler.h"
#include "daemon/worker/lifecycle.h"
#include "daemon/worker/methods/dispatch.h"
#include "daemon/worker/notifications.h"
#include "daemon/worker/pid_namespace.h"
#include "daemon/worker/queue.h"
#include "daemon/worker/resume_actions.h"
#include "daemon/worker/revocation.h"
#include "daemon/worker/rpc_server.h"
#include "daemon/worker/sharers.h"
#include "daemon/worker/thread_copies.h"

static bool emit(void *context, const struct event *event)
{
    return pid_namespace_queue_event(context, event);
}

static void on_target_lost(struct target *target, const char *reason)
{
    watchpoints_end(attachment_of(target), reason);
    target->stack_gap = 0;
}

static void wake(void *context)
{
    const struct worker *worker = context;

    source_start(worker->more_to_run, 0);
}

static struct error *trace_sharers(struct target *target)
{
    return sharers_trace(attachment_of(target));
}

static struct target *find_target(void *worker, pid_t pid)
{
    struct attachment *process = attachment_find(worker, pid);

    return process ? &process->target : NULL;
}

static size_t backlog(void *context)
{
    return queue_size(((const struct worker *)context)->queue);
}

static bool is_controlled(const struct target *target)
{
    const struct attachment *process = attachment_of((struct target *)target);

    return process->is_stopped || utarray_len(process->pending) || resume_actions_hold(process);
}

static const struct engine_callbacks callbacks = {.backlog = backlog,
                                                  .is_controlled = is_controlled,
                                                  .emit = emit,
                                                  .stop_at_hit = control_stop_at_hit,
                                                  .on_target_lost = on_target_lost,
                                                  .wake = wake,
                                                  .trace_sharers = trace_sharers,
                                                  .find_target = find_target};

static bool has_raced(void *worker, const struct hit_event *hit)
{
    return watchpoint_has_raced(worker, hit);
}

static void on_exiting(void *worker, const struct thread *thread)
{
    struct attachment *process = attachment_find(worker, thread->tracee->pid);

    if (!process)
        return;
    probes_compare_at_exit(&process->target);
    probes_note_exit(&process->target, thread);
    thread_copies_retire(process, thread->tid);
    engines_on_exiting(&process->target, thread);
}

static struct call_start find_call_start(void *context, const struct thread *thread)
{
    const struct worker *worker = context;
    const struct broker_request request = {BROKER_CALL_START, .pid = thread->tracee->pid,
                                           .tid = thread->tid};
    struct broker_reply reply;
    AUTO(error_free) struct error *error = broker_query(worker->host.broker, &request, &reply);

    return error ? (struct call_start){0} : reply.call_start;
}

static void on_stops(void *worker)
{
    control_run(worker);
}

static void look_for_idle_threads(void *context)
{
    const struct worker *worker = context;
    const uint64_t wait = idle_threads_interrupt(worker->host.tracer);

    if (wait)
        source_start(worker->idle_look, wait);
}

static void catch_up(void *context)
{
    struct worker *worker = context;
    const uint64_t now = clock_now();

    control_run(worker);
    /* Threads that take turns can keep a trap pending for longer than that run lasts. */
    watchpoints_count_coming_races(worker, worker->host.caught_up_at, false);
    worker->host.caught_up_at = now;
    if (worker->host.last_racy_trap + RACE_WINDOW_NS > now)
        source_start(worker->host.catch_up, worker->host.last_racy_trap + RACE_WINDOW_NS - now);
}

static void on_end(void *context)
{
    struct worker *worker = context;

    worker->is_terminated = true;
    loop_quit(worker->host.loop);
}

static void detach_from_all(const struct worker *worker)
{
    /* All watches end first, since a process could run into those of another in the same memory. */
    for (struct attachment *process = worker->processes; process; process = process->hh.next)
        watchpoints_end(process, "the daemon has stopped");
    while (worker->processes)
        attachment_close(worker->processes, "the daemon has stopped", false);
}

static void restore_targets(void *context)
{
    const struct worker *worker = context;

    detach_from_all(worker);
    tracer_free(worker->host.tracer);
}

/* A write that we have interrupted would return short if we detached. So the worker outlives its
 * client until each such call has returned. It closes what others would wait on meanwhile. */
static void finish_calls(struct worker *worker, const struct worker_setup *setup)
{
    struct tracer *tracer = worker->host.tracer;

    if (!tracer_is_finishing_calls(tracer))
        return;
    prctl(PR_SET_NAME, FINISHING_TRACER_NAME);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    /* The worker of another user stays connected to the broker, so that it counts against the
     * quota. */
    if (!setup->guarded)
        close(setup->broker);
    while (!worker->is_terminated && tracer_is_finishing_calls(tracer))
        event_base_loop(worker->host.loop, EVLOOP_ONCE);
}

int worker_run(const struct worker_setup *setup)
{
    AUTO(loop_free) struct event_base *loop = loop_new();
    AUTO_FREE struct hit_event *scratch = xcalloc(1, EVENT_MAX);
    struct worker worker = {.trusted = setup->trusted,
                            .host = {.loop = loop,
                                     .broker = setup->broker,
                                     .client = setup->client_pid,
                                     .pid_depth = setup->pid_depth,
                                     .tracer = tracer_new(),
                                     .callbacks = &callbacks,
                                     .context = &worker,
                                     .scratch = scratch}};
    AUTO(source_free) struct source *termination = source_termination(loop, on_end, &worker);
    AUTO(source_free) struct source *stops = source_children(loop, on_stops, &worker);

    worker.host.tracer->on_exiting = on_exiting;
    worker.host.tracer->find_call_start = find_call_start;
    worker.host.tracer->context = &worker;
    worker.more_to_run = source_timer(loop, on_stops, &worker);
    worker.host.catch_up = source_timer(loop, catch_up, &worker);
    worker.deadline = source_timer(loop, on_stops, &worker);
    worker.idle_look = source_timer(loop, look_for_idle_threads, &worker);
    worker.sweep = source_timer(loop, watchpoints_sweep, &worker);
    worker.notification = source_readable(loop, setup->notification, notification_take, &worker);
    if (setup->guarded) {
        worker.host.access_check = source_timer(loop, revocation_check_all, &worker);
        revocation_check_all(&worker);
    }
    worker.queue = queue_new(loop, setup->broker, catch_up, has_raced, &worker);
    worker.rpc = rpc_server_new(&worker, setup->client, rpc_dispatch);
    crash_handler_install(restore_targets, &worker);
    loop_run(loop);

    crash_handler_install(NULL, NULL);
    detach_from_all(&worker);
    queue_release_all(worker.queue);
    rpc_server_free(worker.rpc);
    queue_free(worker.queue);
    source_free(worker.host.catch_up);
    source_free(worker.sweep);
    source_free(worker.notification);
    source_free(worker.host.access_check);
    bpf_reader_free(worker.host.bpf);
    error_free(worker.host.bpf_refusal);
    bpf_reader_free(worker.host.sdtrig_reader);
    error_free(worker.host.sdtrig_refusal);
    sdtrig_free(worker.host.sdtrig);
    finish_calls(&worker, setup);
    tracer_free(worker.host.tracer);
    source_free(worker.more_to_run);
    source_free(worker.deadline);
    source_free(worker.idle_look);
    return EXIT_SUCCESS;
}
