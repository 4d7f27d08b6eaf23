/* Decides whether a thread stops at its system calls, and measures what those stops cost. */
#include "daemon/worker/call_stops.h"

#include <fcntl.h>

#include "base/clock.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/shared_address_space.h"
#include "daemon/tracee/diverted_signals.h"

/* A budget holds `calls`, and regains one in each `interval`. */
struct budget {
    uint64_t calls, interval;
};

/* The process's budget covers the start of most programs, and then costs under 1% of the time. Each
 * thread has a small one too, so that an idle thread stays followed beside a busy one. */
static const struct budget process_budget = {100, 10 * MILLISECOND},
                           thread_budget = {10, 100 * MILLISECOND};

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
            if (!probe->is_user_only && (probe->awaits_mapping || probe_wants_kernel_writes(probe)))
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

static bool is_user_only(const struct call_stops *stops, const struct target *target)
{
    return stops->user_only_watches && could_skip_calls(target) && has_only_user_only_data(target);
}

/* Whether the calls are followed only as far as the budgets allow. While our traps use SIGTRAP all
 * are followed, except for a debugger, whose breakpoints must not slow the program's calls. */
static bool has_budget(const struct call_stops *stops, const struct target *target, bool is_wanted)
{
    return is_user_only(stops, target) || (!is_wanted && (target->tracee->overrides_job_control ||
                                                          !tracee_has_traps(target->tracee)));
}

static struct error *ask_to_catch_diversions(const struct target *target, bool is_wanted)
{
    const struct broker_request request = {BROKER_CATCH_DIVERSIONS, .flags = is_wanted};

    return target_ask_broker(target, request, NULL, NULL);
}

/* BPF is asked only now, since its programs take a moment to load and few processes need them.
 * Without it every call is followed. A debugger or --user-only has chosen speed over that, and gets
 * it except while a diversion is likely. */
static bool must_follow_for_signals(const struct call_stops *stops, const struct target *target)
{
    struct tracee *tracee = target->tracee;

    if (diversion_is_possible(tracee) && tracee->catching == CATCHING_UNASKED) {
        AUTO(error_free) struct error *error = ask_to_catch_diversions(target, true);

        tracee->catching = error ? CATCHING_REFUSED : CATCHING_GRANTED;
    }
    return tracee->overrides_job_control || is_user_only(stops, target)
               ? diversion_is_likely(tracee)
               : diversion_is_possible(tracee);
}

void call_stops_end_catching(const struct target *target)
{
    error_free(ask_to_catch_diversions(target, false));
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

static void tell_cost(const struct target *target, const struct thread *thread, bool is_wanted)
{
    const struct error *refusal = target->host->bpf_refusal;
    const bool is_denied = refusal && refusal->code == ERROR_DENIED;

    if (!could_skip_calls(target) || !thread_may_skip_calls(thread) ||
        (target->tracee->catching == CATCHING_REFUSED && diversion_is_likely(target->tracee)))
        target_notice(target, COST "; even --user-only needs them here, or %s",
                      target->uses[BY_PAGES].data ? "calls would fail on the protected pages"
                                                  : "the program could notice debugd");
    else if (!is_wanted)
        target_notice(target,
                      COST ": --user-only spares it those, but an ignored signal may then fail a "
                           "call with EINTR%s",
                      is_denied ? "; sudo, or the system daemon, needs no such stops" : "");
    else
        target_notice(target,
                      COST
                      ": --user-only spares it those, but a write by the kernel is then no hit%s",
                      is_denied ? "; sudo, or the system daemon, shows them with no stop" : "");
}

bool call_stops_decide(struct call_stops *stops, struct target *target, struct thread *thread,
                       bool is_wanted)
{
    const enum stop_kind kind = thread->stop.kind;
    const bool is_entering = kind == STOP_CALL_ENTRY;

    /* An engine still gets the first call's entry, since old values are certain until then. */
    const bool is_busy = (is_entering || !is_wanted) && has_budget(stops, target, is_wanted) &&
                         thread_may_skip_calls(thread) &&
                         !has_call_left(&thread_budget, &thread->budget_used_until, is_entering) &&
                         !has_call_left(&process_budget, &stops->budget_used_until, is_entering);

    thread->skips_calls = is_busy && !must_follow_for_signals(stops, target);
    if (thread->skips_calls && is_wanted) {
        mark_probes(target, thread);
        SHARERS_FOREACH (sharer, target)
            mark_probes(sharer, thread);
        return false;
    }
    if ((is_wanted ||
         (is_busy && !thread->skips_calls && !target->tracee->overrides_job_control)) &&
        !stops->has_told_cost &&
        call_stops_dominate(&stops->window, target->pid, is_entering || kind == STOP_CALL_EXIT)) {
        stops->has_told_cost = true;
        tell_cost(target, thread, is_wanted);
    }
    return is_wanted;
}
