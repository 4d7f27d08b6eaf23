/* Finds the failure, and chooses how to explain it. */
#include "client/lib/why/why.h"

#include <sys/wait.h>

#include "client/lib/target/siginfo.h"
#include "client/lib/why/heap_damage.h"

struct why {
    struct why_settings settings;
    struct planner planner;
};

struct why *why_new(const struct why_settings *settings)
{
    struct why *why = NEW(struct why);
    struct evidence *evidence = evidence_new(settings->allocators, settings->allocator_count);

    *why = (struct why){*settings,
                        {.replay = replay_new(&settings->replay, evidence),
                         .evidence = evidence,
                         .runs_max = settings->runs_max,
                         .announce = settings->announce,
                         .context = settings->context}};
    return why;
}

void why_free(struct why *why)
{
    if (!why)
        return;
    planner_done(&why->planner);
    replay_free(why->planner.replay);
    evidence_free(why->planner.evidence);
    free(why);
}

const struct session_handlers *why_handlers(void)
{
    return &replay_handlers;
}

void *why_context(struct why *why)
{
    return why->planner.replay;
}

static struct verdict verdict_without_failure(const struct why *why)
{
    const struct replay_settings *settings = &why->settings.replay;
    struct evidence *evidence = why->planner.evidence;
    const int status = why->planner.first.status;
    AUTO_FREE char *signal = signal_name(WTERMSIG(status));
    const char *ending = WIFSIGNALED(status) ? evidence_format(evidence, "was ended by %s", signal)
                                             : evidence_format(evidence, "exited with status %d",
                                                               WEXITSTATUS(status));

    if (settings->what)
        return verdict_new(evidence, VERDICT_UNKNOWN, STRENGTH_PLAIN, NULL,
                           "%s never got to %s%s%s; its last run %s", settings->command[0],
                           settings->location, settings->condition ? " with " : "",
                           settings->condition ?: "", ending);
    return verdict_new(
        evidence, VERDICT_UNKNOWN, STRENGTH_PLAIN, NULL,
        "%s never crashed; its last run %s. For a wrong value, use `why WHAT --at LOCATION`",
        settings->command[0], ending);
}

/* A large block goes back to the kernel when it is freed, so a pointer to it looks like any other
 * invalid one. */
static struct verdict check_freed_address(struct planner *planner, const struct failure *failure)
{
    const struct answer *answer =
        planner_ask(planner, &(struct question){.heap_address = failure->fault_address});
    const struct heap_block *block = answer ? blocks_of(planner->evidence, answer) : NULL;

    if (!block || !block->freed)
        return (struct verdict){0};
    return verdict_with_link(
        planner->evidence,
        verdict_of_stale_use(planner->evidence, block,
                             failure->is_write ? &(struct store){.stack = failure->stack} : NULL,
                             failure->stack),
        (struct chain_link){.block = block});
}

/* The failing code is to blame, unless the length that it was given had been damaged. */
static struct verdict explain_overrun(struct trail trail, const struct failure *failure)
{
    struct leads words = {0};

    for (size_t i = 0; i < failure->leads.count; i++)
        if (failure->leads.items[i]->kind == LEAD_WORD && !failure->leads.items[i]->is_local)
            leads_add(&words, failure->leads.items[i]);
    trail.is_speculative = true;

    const struct verdict verdict = explain_leads(trail, &words);
    return verdict.strength != STRENGTH_PLAIN && verdict.chain && verdict.chain->store
               ? verdict
               : verdict_new(trail.planner->evidence, VERDICT_OVERFLOW, STRENGTH_PROVEN,
                             failure->stack, "%s past the end of its buffer",
                             failure->is_write ? "wrote" : "read");
}

static struct verdict explain_bad_value(struct trail trail, const struct failure *failure)
{
    const struct verdict verdict = explain_leads(trail, &failure->leads);

    if (verdict.kind != VERDICT_UNKNOWN || !failure->saved_register)
        return verdict;
    trail.subject = "a saved register";

    const struct verdict restored =
        explain_leads(trail, &(struct leads){1, .items = {failure->saved_register}});
    const struct store *store = restored.chain ? restored.chain->store : NULL;
    /* A function that merely saved the bad value did so with a plain store to its own frame. */
    return store && (store->use.pointer || store->callee.kind != CALL_OTHER) ? restored : verdict;
}

static struct verdict explain_assertion(struct trail trail, const struct failure *failure)
{
    const struct verdict verdict = explain_leads(trail, &failure->leads);

    return verdict.chain || !planner_runs_left(trail.planner)
               ? verdict
               : verdict_new(
                     trail.planner->evidence, VERDICT_ABORT, STRENGTH_PLAIN, NULL,
                     "an assertion failed in %s, on values that no write to memory explains",
                     describe_place(trail.planner->evidence, failure->stack));
}

static struct verdict explain(struct planner *planner)
{
    const struct failure *failure = planner->first.failure;
    const struct trail trail = {planner, .subject = failure->subject};
    const char *place = describe_place(planner->evidence, failure->stack);
    const struct verdict freed = failure->may_be_freed && failure->kind != FAILURE_IN_ALLOCATOR
                                     ? check_freed_address(planner, failure)
                                     : (struct verdict){0};

    if (freed.message)
        return freed;
    switch (failure->kind) {
    case FAILURE_BAD_VALUE:
        return explain_bad_value(trail, failure);
    case FAILURE_ASSERTION:
        return explain_assertion(trail, failure);
    case FAILURE_IN_ALLOCATOR:
        return explain_allocator_failure(trail, failure);
    case FAILURE_OVERRUN:
        return explain_overrun(trail, failure);
    case FAILURE_STACK_OVERFLOW:
        return verdict_new(planner->evidence, VERDICT_STACK_OVERFLOW, STRENGTH_PROVEN, NULL,
                           "the stack overflowed in %s", place);
    case FAILURE_ABORT:
        return verdict_new(planner->evidence, VERDICT_ABORT, STRENGTH_PROVEN, NULL,
                           "the program chose to end, in %s", place);
    default:
        return verdict_new(planner->evidence, VERDICT_UNKNOWN, STRENGTH_PLAIN, NULL,
                           "the signal in %s points to no bad value", place);
    }
}

/* A verdict is no more certain than the line that it blames. */
static struct verdict check_line(struct evidence *evidence, struct verdict verdict)
{
    if (!verdict.stack)
        return verdict;

    /* clang gives a file but no line to an instruction that it has merged from several. */
    const struct source_frame *source = &innermost_own_frame(verdict.stack)->source;
    if ((source->file && !source->line) || evidence_is_line_doubtful(evidence, verdict.stack)) {
        verdict.is_certain = false;
        verdict.message = evidence_format(
            evidence, "%s; the optimised code leaves the exact line in doubt", verdict.message);
    }
    return verdict;
}

struct error *why_run(struct why *why, struct session *session, struct why_result *result)
{
    struct planner *planner = &why->planner;

    planner->session = session;
    TRY(planner_find_failure(planner));
    *result = (struct why_result){.verdict = verdict_without_failure(why)};
    for (bool is_new = planner->first.failure; is_new && !planner->error;
         is_new = TAKE_AS(planner->has_new_failure, false)) {
        why->settings.failed(why->settings.context, planner->runs, &planner->first);
        result->subject = planner->first.failure->subject;
        result->verdict = check_line(planner->evidence, explain(planner));
    }
    result->runs = planner->runs;
    return TAKE(planner->error);
}
