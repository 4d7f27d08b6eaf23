/* One run of the command, with all its processes traced for their signals, forks and execs. */
#include "client/lib/why/replay.h"

#include <errno.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "client/lib/hit/crash_record.h"
#include "client/lib/target/siginfo.h"
#include "client/lib/why/streams.h"
#include "debuginfo/address_space/symbols.h"

/* How long the other processes may go on after a child has failed, so that a script can clean up.
 */
#define GRACE_TIME (SECOND / 2)
/* How soon a process must give up after a fault that it handles, for that fault to be the failure.
 */
#define HANDLER_TIME (5 * SECOND)

/* The command, or one of the processes that it has started. */
struct descendant {
    struct subject subject;
    const char *lineage;
    unsigned forks;
    struct outcome handled; /* the last fault that went to a signal handler */
    uint64_t handled_at;
};

struct replay {
    struct replay_settings settings;
    struct evidence *evidence;
    struct streams *streams;
    UT_array *crashes; /* of struct crash * */
    bool was_ever_armed, is_randomised;
    const char *arming_trouble; /* why the location has not been found */

    /* The present run. */
    struct session *session;
    pid_t command;
    const struct observer *observer;
    const char *lineage;
    struct descendant *observed;
    const struct hit *arrival;
    struct outcome outcome;
    uint64_t deadline;
    bool is_ending; /* every process is killed */
    struct error *error;
};

struct replay *replay_new(const struct replay_settings *settings, struct evidence *evidence)
{
    struct replay *replay = NEW(struct replay);

    *replay = (struct replay){*settings, evidence, streams_new(settings->output),
                              .crashes = ARRAY_NEW(struct crash *)};
    return replay;
}

void replay_free(struct replay *replay)
{
    if (!replay)
        return;
    ARRAY_FOREACH (struct crash *, crash, replay->crashes)
        crash_free(*crash);
    array_free(replay->crashes);
    streams_free(replay->streams);
    free(replay);
}

void replay_abandon(struct replay *replay, struct error *error)
{
    /* Whatever was asked of a process that has just died has failed for that reason alone. */
    if (error && error->code == ERROR_GONE) {
        error_free(error);
        return;
    }
    if (replay->error || replay->is_ending)
        error_free(error);
    else
        replay->error = error;
    replay->is_ending = true;
    for (struct process *process = replay->session->processes; process; process = process->hh.next)
        process_signal(process, SIGKILL);
}

static void check(struct replay *replay, struct error *error)
{
    if (error)
        replay_abandon(replay, error);
}

static void resume(struct replay *replay, struct process *process)
{
    check(replay, process_resume(process, NULL, 0, RESUME_ALL));
}

/* Whether the member has the memory that the failing process will have: it is that process, or an
 * ancestor with no exec between the two. */
static bool leads_to_failure(const struct replay *replay, const struct descendant *member)
{
    const size_t length = strlen(member->lineage);

    return replay->observer && !strncmp(replay->lineage, member->lineage, length) &&
           strchr("f", replay->lineage[length]) && !strchr(replay->lineage + length, 'e');
}

static void note_arming_trouble(struct replay *replay, const char *message)
{
    replay->arming_trouble = evidence_format(replay->evidence, "%s", message);
}

static void await_arrival(struct replay *replay, struct process *process)
{
    const struct watch_settings settings = {.access = ACCESS_EXECUTE,
                                            .stop = STOP_SCOPE_PROCESS,
                                            .condition = replay->settings.condition};
    struct watch *watch;
    AUTO(error_free)
    struct error *error = watch_add(process, replay->settings.location, &settings, NULL, &watch);

    if (error)
        note_arming_trouble(replay, error->message);
}

static void begin_program(struct replay *replay, struct process *process, const char *lineage)
{
    struct descendant *member = process->data ?: NEW(struct descendant);
    struct symbol symbol;

    flow_graphs_free(member->subject.graphs);
    *member = (struct descendant){{process, replay->evidence, .graphs = flow_graphs_new(process)},
                                  .lineage = lineage};
    member->subject.is_go = symbols_find_exact(process->space, "runtime.main", &symbol);
    process->data = member;
    if (replay->settings.what)
        await_arrival(replay, process);
}

static void take_exec(struct replay *replay, struct process *process)
{
    struct descendant *member = process->data;

    if (member && member == replay->observed) {
        replay->observer->end(replay->observer->context);
        replay->observed = NULL;
    }
    begin_program(replay, process,
                  evidence_format(replay->evidence, "%se", member ? member->lineage : ""));
    if (leads_to_failure(replay, process->data)) {
        replay->observed = process->data;
        replay->observer->start(replay->observer->context, &replay->observed->subject);
    }
    resume(replay, process);
}

static void take_fork(struct replay *replay, struct process *parent, const struct stop_event *event)
{
    struct descendant *member = parent->data;
    const pid_t handle = (pid_t)event->detail;
    struct process *child;
    AUTO(error_free) struct error *error = process_adopt(replay->session, handle, &child);

    member->forks++;
    if (error) {
        error_free(rpc_detach(replay->session->rpc, handle, false));
    } else if (replay->is_ending) {
        process_signal(child, SIGKILL);
    } else {
        begin_program(replay, child,
                      evidence_format(replay->evidence, "%sf%u", member->lineage, member->forks));
        if (member == replay->observed && leads_to_failure(replay, child->data)) {
            replay->observed = child->data;
            replay->observer->move(replay->observer->context, &replay->observed->subject);
        }
        resume(replay, child);
    }
    check(replay, rpc_release(replay->session->rpc, parent->handle, event->tid));
}

static struct outcome outcome_in(const struct replay *replay, const struct descendant *member)
{
    return (struct outcome){
        .lineage = member->lineage,
        .mark = member == replay->observed ? replay->observer->mark(replay->observer->context) : 0,
        .status = -1};
}

/* Whether the crash is a signal handler's way of ending the process after the earlier one. */
static bool is_from_handler(const struct crash *crash, const struct crash *earlier)
{
    for (size_t i = 0; earlier && i < crash->stack->count; i++)
        if (crash->stack->frames[i]->pc == earlier->pc)
            return true;
    return false;
}

static void take_failure(struct replay *replay, const struct outcome *outcome, bool is_in_command)
{
    replay->outcome = *outcome;
    if (is_in_command)
        replay_abandon(replay, NULL);
    else
        replay->deadline = clock_now() + GRACE_TIME;
}

static void take_signal(struct replay *replay, struct process *process,
                        const struct stop_event *event)
{
    struct descendant *member = process->data;

    address_space_reload(process->space);

    struct crash *crash = crash_from_stop(process, event);
    array_push(replay->crashes, &crash);
    if (!is_from_handler(crash, member->handled.crash) || crash->code > SI_USER) {
        member->handled = outcome_in(replay, member);
        member->handled.crash = crash;
        member->handled.failure = failure_of_crash(&member->subject, crash);
        if (member->subject.hook_area_count)
            stack_drop(TAKE_AS(crash->stack, stack_keep(member->handled.failure->stack)));
    }
    member->handled_at = clock_now();
    if (signal_is_fatal(process, crash->signal))
        take_failure(replay, &member->handled, process->pid == replay->command);
}

static void take_arrival(struct replay *replay, struct process *process,
                         const struct stop_event *event)
{
    const struct descendant *member = process->data;
    const uint64_t pc = event->registers.value[process->arch->pc];
    struct outcome outcome = outcome_in(replay, member);
    struct failure *failure = NULL;

    address_space_reload(process->space);
    check(replay,
          failure_of_value(&member->subject, &event->registers,
                           lines_location_depth(process->space, pc, replay->settings.location),
                           replay->settings.what, &failure));
    outcome.failure = failure;
    outcome.arrival = replay->arrival;
    take_failure(replay, &outcome, true);
}

static void on_stop(void *context, const struct stop *stop)
{
    struct replay *replay = context;
    struct process *process = stop->process;
    const struct stop_event *event = stop->event;
    const bool wants_failure = !replay->outcome.failure;

    if (event->reason == STOPPED_AT_FORK || event->reason == STOPPED_AT_VFORK) {
        if (process->data)
            take_fork(replay, process, event);
    } else if (replay->is_ending) {
        process_signal(process, SIGKILL);
    } else if (event->reason == STOPPED_AT_EXEC) {
        take_exec(replay, process);
    } else if (event->reason == STOPPED_AFTER_VFORK) {
        check(replay, rpc_release(replay->session->rpc, process->handle, event->tid));
    } else if (!stop->watch &&
               (event->reason == STOPPED_AT_HIT || event->reason == STOPPED_AFTER_STEP)) {
        if (process->data == replay->observed)
            replay->observer->stop(replay->observer->context, event);
        else
            check(replay, rpc_release(replay->session->rpc, process->handle, event->tid));
    } else {
        if (wants_failure && event->reason == STOPPED_BY_SIGNAL)
            take_signal(replay, process, event);
        if (wants_failure && stop->watch && !stop->is_filtered)
            take_arrival(replay, process, event);
        if (!replay->is_ending)
            resume(replay, process);
    }
}

static void on_hit(void *context, const struct hit *hit)
{
    struct replay *replay = context;

    replay->arrival = evidence_copy_hit(replay->evidence, hit);
}

static void on_change(void *context, const struct watch_change *change)
{
    struct replay *replay = context;

    replay->was_ever_armed |= change->state == WATCH_ARMED;
    if (change->reason && (change->state == WATCH_FAILED || change->state == WATCH_PENDING))
        note_arming_trouble(replay, change->reason);
}

static void on_record(void *context, struct process *process, const struct event *event)
{
    const struct replay *replay = context;

    if (replay->observed && process->data == replay->observed && !replay->outcome.failure)
        replay->observer->record(replay->observer->context, event);
}

static void on_process_exit(void *context, struct process *process, int status)
{
    struct replay *replay = context;
    AUTO_FREE struct descendant *member = TAKE(process->data);

    if (!member)
        return;
    /* Go's runtime, for one, handles a fault by printing it and exiting. */
    if (status && member->handled.failure && !replay->outcome.failure && !replay->is_ending &&
        clock_now() - member->handled_at < HANDLER_TIME)
        take_failure(replay, &member->handled, process->pid == replay->command);
    if (member == replay->observed) {
        replay->observer->end(replay->observer->context);
        replay->observed = NULL;
    }
    flow_graphs_free(member->subject.graphs);
}

const struct session_handlers replay_handlers = {.hit = on_hit,
                                                 .change = on_change,
                                                 .stop = on_stop,
                                                 .exit = on_process_exit,
                                                 .record = on_record};

static void die_with_parent(UNUSED void *context)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static struct error *start(struct replay *replay)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
    const struct seize_request seize = {signals, COUNT_OF(signals), .forks = true, .execs = true,
                                        .hold = STOP_SCOPE_THREAD};
    int stdio[3];
    const struct launch launch = {.arguments = replay->settings.command,
                                  .stdio = stdio,
                                  .signal_mask = replay->settings.signal_mask,
                                  .prepare = die_with_parent,
                                  .disables_aslr = true};
    struct process *process;

    TRY(streams_begin_run(replay->streams, stdio));
    TRY(process_launch(replay->session, &launch, &process));
    streams_started(replay->streams);
    replay->command = process->pid;

    AUTO_FREE char *personality = proc_read(process->dir, "personality", NULL);
    replay->is_randomised = personality && !(strtoul(personality, NULL, 16) & ADDR_NO_RANDOMIZE);
    TRY(process_seize(process, &seize));
    take_exec(replay, process);
    return NULL;
}

static struct error *wait_and_dispatch(struct replay *replay)
{
    const uint64_t now = clock_now();
    const bool has_deadline = replay->deadline && !replay->is_ending;
    struct pollfd waits[2 + STREAMS_POLL_COUNT] = {
        {session_fd(replay->session), POLLIN, 0},
        {replay->is_ending ? -1 : *replay->settings.interrupts, POLLIN, 0}};

    if (has_deadline && now >= replay->deadline) {
        replay->outcome.has_timed_out = !replay->outcome.failure;
        replay_abandon(replay, NULL);
        return NULL;
    }
    streams_prepare_poll(replay->streams, waits + 2);
    poll(waits, COUNT_OF(waits),
         has_deadline ? (int)((replay->deadline - now) / (SECOND / 1000)) + 1 : -1);
    streams_serve(replay->streams, waits + 2);
    if (waits[1].revents)
        replay_abandon(replay, error_new(ERROR_AGAIN, "interrupted"));
    return waits[0].revents ? session_dispatch(replay->session) : NULL;
}

struct error *replay_run(struct replay *replay, struct session *session,
                         const struct observer *observer, const char *lineage, uint64_t time_limit,
                         struct outcome *outcome)
{
    replay->session = session;
    replay->command = 0;
    replay->observer = observer;
    replay->lineage = lineage;
    replay->outcome = (struct outcome){.status = -1};
    replay->deadline = time_limit ? clock_now() + time_limit : 0;
    replay->is_ending = false;

    struct error *error = start(replay);
    while (!error && session->processes)
        error = wait_and_dispatch(replay);
    if (error)
        replay_abandon(replay, NULL);
    while (session->processes) {
        on_process_exit(replay, session->processes, 0);
        error_free(process_detach(session->processes, false));
    }
    if (replay->command)
        TEMP_FAILURE_RETRY(waitpid(replay->command, &replay->outcome.status, 0));
    streams_end_run(replay->streams);
    while (session->watches)
        watch_free(session->watches);
    *outcome = replay->outcome;
    outcome->is_randomised = replay->is_randomised;
    if (!error && !replay->error && replay->settings.what && !replay->was_ever_armed)
        return error_new(ERROR_FAILED, "cannot stop at %s: %s", replay->settings.location,
                         replay->arming_trouble ?: "the command has no such place");
    if (error)
        error_free(TAKE(replay->error));
    return error ?: TAKE(replay->error);
}
