/* Decides how each run is made, and repeats one that has failed differently or not at all. */
#include "client/lib/why/planner.h"

#include <inttypes.h>

#include "base/clock.h"

enum { FIRST_WINDOW = 16, WINDOW_GROWTH = 32, TRIES_WITH_HOOKS = 2, SLOWDOWN_MAX = 20 };

#define RUN_TIME_ALLOWANCE (120 * SECOND)

void planner_done(struct planner *planner)
{
    if (planner->answers)
        array_free(planner->answers);
    error_free(planner->error);
}

struct error *planner_find_failure(struct planner *planner)
{
    planner->answers = ARRAY_NEW(const struct answer *);
    while (!planner->first.failure && planner_runs_left(planner)) {
        const uint64_t start = clock_now();

        if (planner->runs++)
            planner->announce(planner->context, planner->runs, "waiting for it to fail");
        TRY(replay_run(planner->replay, planner->session, NULL, NULL, 0, &planner->first));
        planner->run_time = clock_now() - start;
    }
    return NULL;
}

const struct observation *answer_last(const struct answer *answer, const struct lead *lead,
                                      uint64_t order)
{
    for (size_t i = answer->observation_count; i-- > 0;)
        if (answer->observations[i].inquiry.lead == lead && answer->observations[i].order < order)
            return &answer->observations[i];
    return NULL;
}

const struct observation *answer_find(const struct answer *answer, const struct lead *lead)
{
    const struct observation *last = answer_last(answer, lead, UINT64_MAX), *seen = last;

    if (lead->kind != LEAD_WORD || lead->role == ROLE_HEAP_METADATA)
        return last;
    while (seen && seen->value != lead->word.value)
        seen = answer_last(answer, lead, seen->order);
    return seen ?: answer->values_vary ? last : NULL;
}

bool answer_is_whole(const struct answer *answer, const struct lead *lead)
{
    for (size_t i = 0; i < answer->question.count; i++)
        if (answer->question.inquiries[i].lead == lead)
            return answer->is_whole[i];
    return false;
}

/* Whether the blocks that hold one address are known to be those that hold the other. */
static bool covers_address(const struct answer *answer, uint64_t address)
{
    bool is_covered = answer->heap_event_count && answer->is_heap_whole;

    for (size_t i = 0; i < answer->heap_event_count; i++) {
        const struct heap_event *event = &answer->heap_events[i];

        is_covered &= event->is_free || address - event->address < event->size;
    }
    return is_covered || !address || answer->question.heap_address == address;
}

static bool settles(const struct answer *answer, const struct question *question)
{
    const struct lead *lead = question->inquiries[0].lead;

    return answer->question.before == question->before &&
           covers_address(answer, question->heap_address) &&
           (answer->is_heap_whole || answer->heap_event_count) &&
           (!question->count || answer_find(answer, lead) || answer_is_whole(answer, lead));
}

static const char *describe_purpose(const struct planner *planner, const struct question *question)
{
    const struct lead *lead = question->inquiries[0].lead;

    if (!question->count)
        return evidence_format(planner->evidence, "following the block at 0x%" PRIx64,
                               question->heap_address);
    if (lead->kind == LEAD_DOUBT)
        return "seeing which way the code goes";
    return lead->name
               ? evidence_format(planner->evidence, "watching %s", lead->name)
               : evidence_format(planner->evidence, "watching 0x%" PRIx64, lead->word.address);
}

static bool is_same_failure(const struct outcome *a, const struct outcome *b)
{
    return a->failure && b->failure && !strcmp(a->lineage, b->lineage) &&
           failures_match(a->failure, b->failure);
}

static bool has_same_values(const struct failure *a, const struct failure *b)
{
    for (size_t i = 0; i < a->leads.count; i++)
        if (a->leads.items[i]->word.value != b->leads.items[i]->word.value)
            return false;
    return true;
}

static void set_window(struct plan *plan, const struct question *question, uint64_t clock,
                       uint64_t length)
{
    plan->has_window = true;
    plan->window_start = clock - MIN(clock, length);
    plan->window_end = question->before ? clock + 1 : UINT64_MAX;
}

/* The hooks' frames leave other bytes on the stack than the plain functions do, which matters to a
 * program that reads a variable it never set. So a word on the stack is first watched without. */
static struct plan first_plan(const struct planner *planner, const struct question *question)
{
    const struct observation *before = question->before;
    const bool is_on_stack = question->count && question->inquiries[0].lead->area == AREA_STACK;
    struct plan plan = {
        .uses_hooks = (before && before->is_timed) ||
                      (!planner->hooks_disturb &&
                       (question->heap_address || !is_on_stack || planner->has_seen_hot_word))};

    if (before ? before->has_clock : planner->has_failure_clock)
        set_window(&plan, question, before ? before->clock : planner->failure_clock, FIRST_WINDOW);
    return plan;
}

/* The tries at one question. */
struct attempts {
    struct plan plan;
    uint64_t window;
    unsigned misses;
    struct outcome other; /* the last run's failure, if that was another one */
};

static void adopt_failure(struct planner *planner, const struct outcome *outcome)
{
    planner->first = *outcome;
    planner->has_new_failure = true;
    planner->has_failure_clock = false;
    utarray_clear(planner->answers);
}

static void take_miss(struct planner *planner, struct attempts *attempts,
                      const struct outcome *outcome)
{
    const bool is_settled =
        is_same_failure(outcome, &attempts->other) && !is_same_failure(outcome, &planner->first);
    const bool knows_hooks = planner->hooks_work || planner->hooks_disturb;

    attempts->other = *outcome;
    attempts->misses++;
    planner->obstacle = !outcome->failure ? "the failure did not come again"
                        : is_same_failure(outcome, &planner->first)
                            ? "the runs differ before the failure"
                            : "the later runs failed differently, or at other addresses";
    if (is_settled &&
        (!attempts->plan.uses_hooks || (knows_hooks && attempts->misses > TRIES_WITH_HOOKS)))
        adopt_failure(planner, outcome);
    else if (!knows_hooks)
        attempts->plan.uses_hooks = attempts->misses % (TRIES_WITH_HOOKS + 1) < TRIES_WITH_HOOKS;
}

/* Returns whether there is an earlier time to look at. */
static bool widen_window(struct attempts *attempts, const struct question *question,
                         const struct answer *answer)
{
    struct plan *plan = &attempts->plan;

    if (!answer->has_clock || (plan->has_window && !plan->window_start))
        return false;
    attempts->window = plan->has_window ? attempts->window * WINDOW_GROWTH : attempts->window;
    /* Only the last few blocks at the address matter, so the window need only cover those. */
    if (plan->is_heap_hot)
        attempts->window =
            MAX(plan->has_window ? 0 : 1, answer->clock - answer->recent_clock + 1) +
            (plan->has_window && plan->window_start < answer->recent_clock ? attempts->window : 0);
    set_window(plan, question, answer->clock, attempts->window);
    return true;
}

/* Returns NULL if the run does not count. */
static const struct answer *run_once(struct planner *planner, const struct question *question,
                                     struct attempts *attempts, bool *is_hopeless)
{
    AUTO(experiment_free)
    struct experiment *experiment =
        experiment_new(planner->replay, planner->evidence, question, &attempts->plan);
    const struct observer observer = experiment_observer(experiment);
    struct outcome outcome;

    planner->announce(planner->context, ++planner->runs, describe_purpose(planner, question));

    struct error *error =
        replay_run(planner->replay, planner->session, &observer, planner->first.lineage,
                   RUN_TIME_ALLOWANCE + SLOWDOWN_MAX * planner->run_time, &outcome);
    *is_hopeless = error || outcome.has_timed_out;
    if (*is_hopeless) {
        planner->obstacle = error ? evidence_format(planner->evidence, "%s", error->message)
                                  : "a run under the watch took too long";
        if (error && (error->code == ERROR_AGAIN || error->code == ERROR_NOT_FOUND ||
                      rpc_client_is_broken(planner->session->rpc)))
            planner->error = TAKE(error);
        error_free(error);
        return NULL;
    }
    if (experiment_needs_hooks(experiment)) {
        planner->has_seen_hot_word = true;
        attempts->plan.uses_hooks = !planner->hooks_disturb;
        return NULL;
    }

    struct answer *answer =
        is_same_failure(&outcome, &planner->first) ? experiment_answer(experiment, &outcome) : NULL;
    if (!answer) {
        take_miss(planner, attempts, &outcome);
        *is_hopeless = outcome.is_randomised && outcome.failure;
        if (*is_hopeless)
            planner->obstacle = "address randomisation cannot be turned off here (a container "
                                "needs --security-opt seccomp=unconfined)";
        return NULL;
    }
    planner->hooks_work |= attempts->plan.uses_hooks;
    planner->hooks_disturb |=
        !planner->hooks_work && attempts->misses >= TRIES_WITH_HOOKS && !question->heap_address;
    if (!question->before) {
        answer->values_vary =
            !answer->is_filtered && !has_same_values(outcome.failure, planner->first.failure);
        planner->has_failure_clock |= answer->has_clock;
        planner->failure_clock = answer->has_clock ? answer->clock : planner->failure_clock;
    }
    return answer;
}

const struct answer *planner_ask(struct planner *planner, const struct question *question)
{
    struct attempts attempts = {first_plan(planner, question), .window = FIRST_WINDOW};
    bool is_hopeless = false;

    ARRAY_FOREACH (const struct answer *, answer, planner->answers)
        if (settles(*answer, question))
            return *answer;
    planner->obstacle = NULL;
    while (planner_runs_left(planner) && !is_hopeless && !planner->error &&
           !planner->has_new_failure) {
        const struct answer *answer = run_once(planner, question, &attempts, &is_hopeless);

        if (answer && (settles(answer, question) || !widen_window(&attempts, question, answer))) {
            array_push(planner->answers, &answer);
            return answer;
        }
    }
    if (!is_hopeless)
        planner->obstacle = evidence_format(
            planner->evidence, "%s%sall %u runs are used up (--runs allows more)",
            planner->obstacle ?: "", planner->obstacle ? ", and " : "", planner->runs_max);
    return NULL;
}
