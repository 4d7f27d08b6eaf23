/* Decides whether a thread stops at its system calls, and measures what those stops cost. */
#include "daemon/worker/call_stops.h"

#include "base/clock.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/shared_address_space.h"

/* A budget holds `calls`, and regains one in each `interval`. */
struct budget {
    uint64_t calls, interval;
};

/* The process's covers the start of most programs, and then takes about 1% of the time. Each thread
 * has a small one too, so that an idle thread stays followed while a busy one uses up the rest. */
static const struct budget process_budget = {100, 4 * MILLISECOND},
                           thread_budget = {10, 40 * MILLISECOND};

#define COST "stops at system calls take most of the process's time"
#define WINDOW (400 * MILLISECOND)
/* A longer gap is mostly sleep, or a wait for a CPU. */
#define GAP_MAX (2 * MILLISECOND)
enum { WINDOW_STOPS_MIN = 1000, STOP_COST_MAX_NS = 250000 };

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
static bool take_call(const struct budget *budget, uint64_t *used_until)
{
    const uint64_t now = clock_now();
    const uint64_t until = MAX(*used_until, now) + budget->interval;

    if (until - now > budget->calls * budget->interval)
        return false;
    *used_until = until;
    return true;
}

static void mark_probes(const struct target *target, const struct thread *thread)
{
    PROBES_FOREACH (probe, target, BY_SLOTS)
        probe->has_unseen_calls |= probe_covers(probe, thread);
}

/* The gap between two stops is the cost of a stop, plus either a call's own time or the program's
 * between two calls. So the shorter of two gaps in a row is a close bound on that cost. */
static bool stops_dominate(struct call_stops *stops)
{
    const uint64_t now = clock_now();
    const uint64_t gap = MIN(now - stops->last_stop, GAP_MAX);
    const uint64_t previous = TAKE_AS(stops->last_gap, gap);

    stops->last_stop = now;
    stops->count++;
    stops->cost += MIN(MIN(gap, previous), STOP_COST_MAX_NS);
    stops->elapsed += gap;
    if (now - stops->window_start < WINDOW)
        return false;

    const bool dominate = stops->count >= WINDOW_STOPS_MIN && 2 * stops->cost > stops->elapsed;
    stops->window_start = now;
    stops->count = stops->cost = stops->elapsed = 0;
    return dominate;
}

static void tell_cost(const struct target *target, const struct thread *thread)
{
    const struct error *refusal = target->host->bpf_refusal;

    if (!could_skip_calls(target) || !thread_may_skip_calls(thread))
        target_notice(target, COST "; even --user-only needs them here, or %s",
                      target->uses[BY_PAGES].data ? "calls would fail on the protected pages"
                                                  : "the program could notice debugd");
    else
        target_notice(target,
                      COST
                      ": --user-only spares it those, but a write by the kernel is then no hit%s",
                      refusal && refusal->code == ERROR_DENIED
                          ? "; sudo, or the system daemon, shows them with no stop"
                          : "");
}

bool call_stops_decide(struct call_stops *stops, struct target *target, struct thread *thread,
                       bool is_wanted)
{
    const enum stop_kind kind = thread->stop.kind;

    thread->skips_calls = kind == STOP_CALL_ENTRY && stops->user_only_watches &&
                          could_skip_calls(target) && has_only_user_only_data(target) &&
                          thread_may_skip_calls(thread) &&
                          !take_call(&thread_budget, &thread->budget_used_until) &&
                          !take_call(&process_budget, &stops->budget_used_until);
    if (thread->skips_calls) {
        mark_probes(target, thread);
        SHARERS_FOREACH (sharer, target)
            mark_probes(sharer, thread);
        return false;
    }
    if (is_wanted && !stops->has_told_cost && (kind == STOP_CALL_ENTRY || kind == STOP_CALL_EXIT) &&
        stops_dominate(stops)) {
        stops->has_told_cost = true;
        tell_cost(target, thread);
    }
    return is_wanted;
}
