/* Decides whether a thread stops at its system calls, and measures what those stops cost. */
#include "daemon/worker/call_stops.h"

#include <fcntl.h>

#include "base/clock.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/shared_address_space.h"
#include "daemon/tracee/diverted_signals.h"
#include "daemon/worker/attachment.h"

/* A budget holds `calls`, and regains one in each `interval`. */
struct budget {
    uint64_t calls, interval;
};

/* The process's budget covers the start of most programs, and then costs under 1% of the time. Each
 * thread has a small one too, so that an idle thread stays followed beside a busy one. */
static const struct budget process_budget = {100, 10 * MILLISECOND},
                           thread_budget = {10, 100 * MILLISECOND};

/* Loading the BPF programs takes longer than this many stops, and many processes never make
 * them. */
enum { STOPS_BEFORE_BPF = 600 };

#define COST "stops at system calls take most of the process's time"
#define WINDOW (400 * MILLISECOND)
enum { WINDOW_CALL_STOPS_MIN = 50 };

/* Page protection has to see every call, or the call would fail on a protected page. */
static bool could_skip_calls(const struct target *target)
{
    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        if (target->uses[engine_id].serves_others)
            return false;
    return !target->uses[BY_PAGES].data;
}

static bool has_only_user_only_data(const struct target *target)
{
    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        PROBES_FOREACH (probe, target, engine_id)
            if (!probe->is_user_only &&
                (probe->awaits_mapping || (probe->state->size && !probe_is_debuggers(probe))))
                return false;
    return true;
}

/* Each call that is taken moves `*used_until` on. */
static bool has_call_left(const struct budget *budget, uint64_t *used_until, bool takes_it)
{
    const uint64_t now = clock_now();
    const uint64_t until = MAX(*used_until, now) + budget->interval;

    if (until - now > budget->calls * budget->interval)
        return false;
    if (takes_it)
        *used_until = until;
    return true;
}

static bool is_user_only(const struct attachment *process)
{
    return (process->call_stops.user_only_watches || process->rules.is_user_only) &&
           could_skip_calls(&process->target) && has_only_user_only_data(&process->target);
}

/* Whether the calls are followed only as far as the budgets allow. While our traps use SIGTRAP all
 * are followed, except for a debugger, which is in charge of that signal anyway. */
static bool has_budget(const struct attachment *process, bool is_wanted)
{
    const struct tracee *tracee = process->target.tracee;

    return is_user_only(process) ||
           (!is_wanted && (tracee->overrides_job_control || !tracee_has_traps(tracee)));
}

static struct error *ask_bpf_to_follow(const struct target *target, bool is_wanted)
{
    const struct broker_request request = {BROKER_FOLLOW_CALLS, .flags = is_wanted};

    return target_ask_broker(target, request, NULL, NULL);
}

/* For a thread that is over its budget. Without BPF, the program could notice a call that goes
 * unseen. `userOnly` has chosen speed over that, and gets it except while a diversion is likely.
 * It waits for BPF to load only if there are threads, between which signals can be diverted. */
static bool may_skip_calls(struct attachment *process, const struct thread *thread)
{
    struct tracee *tracee = process->target.tracee;
    const bool has_chosen_speed = process->rules.is_user_only || is_user_only(process);

    if (tracee->bpf_following == FOLLOWING_UNASKED &&
        (has_chosen_speed ? tracee->threads->next != NULL
                          : ++process->call_stops.stops_over_budget > STOPS_BEFORE_BPF) &&
        thread_may_skip_calls(thread)) {
        AUTO(error_free) struct error *error = ask_bpf_to_follow(&process->target, true);

        tracee->bpf_following = error ? FOLLOWING_REFUSED : FOLLOWING_GRANTED;
        process->call_stops.is_bpf_denied = error && error->code == ERROR_DENIED;
    }
    return (tracee->bpf_following == FOLLOWING_GRANTED ||
            (has_chosen_speed && !diversion_is_likely(tracee))) &&
           thread_may_skip_calls(thread);
}

void call_stops_end_bpf_following(const struct target *target)
{
    error_free(ask_bpf_to_follow(target, false));
}

static void mark_probes(const struct target *target, const struct thread *thread)
{
    PROBES_FOREACH (probe, target, BY_SLOTS)
        probe->has_unseen_calls |= probe_covers(probe, thread);
}

/* The second number of schedstat. It is 0 if the kernel does not count it. */
static uint64_t own_wait_for_cpu(void)
{
    AUTO_FREE char *text = proc_read(AT_FDCWD, "/proc/thread-self/schedstat", NULL);

    return strtoull(text ? strchrnul(text, ' ') : "", NULL, 10);
}

/* A stop costs the thread the time for which we run or wait for a CPU, and about as much again on
 * its own side. So stops take half of its time if we are busy for a quarter. That proves nothing if
 * we were busy with other things, or if the process has computed for much longer than we did. */
static bool call_stops_dominate(struct stop_window *window, pid_t pid, bool is_call_stop)
{
    window->call_stops += is_call_stop;
    window->other_stops += !is_call_stop;
    if (window->call_stops < WINDOW_CALL_STOPS_MIN || clock_now() - window->start < WINDOW)
        return false;

    const struct stop_window past = *window;
    *window = (struct stop_window){clock_now(), clock_of_process(getpid()), own_wait_for_cpu(),
                                   .target_cpu_time = clock_of_process(pid)};

    const uint64_t cpu_time = window->cpu_time - past.cpu_time;
    return 4 * (cpu_time + window->cpu_wait - past.cpu_wait) > window->start - past.start &&
           past.call_stops > past.other_stops && cpu_time < past.call_stops * MILLISECOND &&
           window->target_cpu_time - past.target_cpu_time < 3 * cpu_time;
}

static void tell_cost(const struct attachment *process, const struct thread *thread, bool is_wanted)
{
    const struct target *target = &process->target;
    const struct error *refusal = target->host->bpf_refusal;
    const bool is_denied =
        process->call_stops.is_bpf_denied || (refusal && refusal->code == ERROR_DENIED);
    const char *option = !process->rules.overrides_job_control ? "--user-only"
                         : process->rules.is_raw               ? "`monitor set user-only 1`"
                                                               : "the setting userOnly";

    if (!could_skip_calls(target) || !thread_may_skip_calls(thread) ||
        (target->tracee->bpf_following == FOLLOWING_REFUSED && is_user_only(process)))
        target_notice(target, COST "; even %s needs them here, or %s", option,
                      target->uses[BY_PAGES].data ? "calls would fail on the protected pages"
                                                  : "the program could notice debugd");
    else
        target_notice(target, COST ": %s spares it those, but %s%s", option,
                      is_wanted ? "a write by the kernel is then no hit"
                                : "the program may then notice debugd",
                      is_denied ? "; sudo, or the system daemon, needs no such stops" : "");
}

bool call_stops_decide(struct attachment *process, struct thread *thread, bool is_wanted)
{
    struct call_stops *stops = &process->call_stops;
    const struct target *target = &process->target;
    const enum stop_kind kind = thread->stop.kind;
    const bool is_entering = kind == STOP_CALL_ENTRY;

    /* An engine still gets the first call's entry, since old values are certain until then. */
    thread->skips_calls = (is_entering || !is_wanted) && has_budget(process, is_wanted) &&
                          !has_call_left(&thread_budget, &thread->budget_used_until, is_entering) &&
                          !has_call_left(&process_budget, &stops->budget_used_until, is_entering) &&
                          may_skip_calls(process, thread);
    if (thread->skips_calls && is_wanted) {
        mark_probes(target, thread);
        SHARERS_FOREACH (sharer, target)
            mark_probes(sharer, thread);
    }
    if (!thread->skips_calls && !stops->has_told_cost &&
        call_stops_dominate(&stops->window, target->pid, is_entering || kind == STOP_CALL_EXIT)) {
        stops->has_told_cost = true;
        tell_cost(process, thread, is_wanted);
    }
    return is_wanted && !thread->skips_calls;
}
