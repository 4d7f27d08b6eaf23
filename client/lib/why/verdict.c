/* Builds verdicts and their messages. */
#include "client/lib/why/verdict.h"

#include <inttypes.h>

#include "client/lib/analysis/standard_library.h"

const char *const verdict_kind_names[] = {
    [VERDICT_UNKNOWN] = "unknown",
    [VERDICT_BAD_WRITE] = "bad write",
    [VERDICT_OVERFLOW] = "overflow",
    [VERDICT_USE_AFTER_FREE] = "use after free",
    [VERDICT_DOUBLE_FREE] = "double free",
    [VERDICT_UNINITIALISED] = "uninitialised",
    [VERDICT_STACK_OVERFLOW] = "stack overflow",
    [VERDICT_ABORT] = "abort",
};

const struct frame *innermost_own_frame(const struct stack *stack)
{
    const struct frame *frame = stack->origin;

    for (size_t i = stack->count; i-- > 0;)
        if (stack->frames[i]->source.module &&
            !frame_is_standard_library(&stack->frames[i]->source))
            frame = stack->frames[i];
    return frame;
}

const char *describe_place(struct evidence *evidence, const struct stack *stack)
{
    const struct frame *frame = innermost_own_frame(stack);
    const struct source_frame *source = &frame->source;
    const char *function = source->function ?: "the code";
    if (source->file && source->line)
        return evidence_format(evidence, "%s (%s:%u)", function, basename(source->file),
                               source->line);
    return evidence_format(evidence, "%s (%s+0x%" PRIx64 ")", function,
                           basename(source->module ?: ""), frame->file_address);
}

const char *describe_word(struct evidence *evidence, const struct lead *word)
{
    return word->name ?: evidence_format(evidence, "the word at 0x%" PRIx64, word->word.address);
}

struct verdict verdict_new(struct evidence *evidence, enum verdict_kind kind,
                           enum verdict_strength strength, struct stack *stack, const char *format,
                           ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return (struct verdict){kind,
                            evidence_format(evidence, "%s%s%s",
                                            stack ? describe_place(evidence, stack) : "",
                                            stack ? " " : "", text),
                            stack, .is_certain = kind != VERDICT_UNKNOWN, .strength = strength};
}

struct verdict verdict_with_link(struct evidence *evidence, struct verdict verdict,
                                 struct chain_link link)
{
    link.next = verdict.chain;
    verdict.chain = pool_keep(evidence->pool, xmemdup(&link, sizeof link));
    return verdict;
}

struct verdict verdict_of_obstacle(const struct trail *trail, const struct lead *word)
{
    struct evidence *evidence = trail->planner->evidence;
    const char *obstacle = trail->planner->obstacle ?: "the runs differ before the failure";

    if (!word)
        return verdict_new(evidence, VERDICT_UNKNOWN, STRENGTH_PLAIN, NULL,
                           "cannot tell where %s came from: %s", trail->subject, obstacle);

    struct verdict verdict =
        verdict_new(evidence, VERDICT_UNKNOWN, STRENGTH_PLAIN, NULL, "cannot tell who wrote %s: %s",
                    describe_word(evidence, word), obstacle);
    verdict.open_word = word;
    return verdict_with_link(evidence, verdict, (struct chain_link){.word = word});
}

struct verdict verdict_of_stale_use(struct evidence *evidence, const struct heap_block *block,
                                    const struct store *store, const struct stack *use)
{
    if (store)
        return verdict_new(evidence, VERDICT_USE_AFTER_FREE, STRENGTH_PROVEN, store->stack,
                           "wrote to a block that %s had freed",
                           describe_place(evidence, block->freed));
    return verdict_new(evidence, VERDICT_USE_AFTER_FREE, STRENGTH_PROVEN, block->freed,
                       "freed a block that %s used afterwards", describe_place(evidence, use));
}

struct verdict verdict_of_double_free(struct evidence *evidence, const struct heap_block *block)
{
    return verdict_with_link(evidence,
                             verdict_new(evidence, VERDICT_DOUBLE_FREE, STRENGTH_PROVEN,
                                         block->freed, "freed a block that %s freed again",
                                         describe_place(evidence, block->freed_again)),
                             (struct chain_link){.block = block});
}

struct verdict verdict_of_overrun(struct evidence *evidence, const struct store *store,
                                  const char *word, enum verdict_strength strength)
{
    const char *array = store->use.bounds.array;

    if (array)
        return verdict_new(evidence, VERDICT_OVERFLOW, strength, store->stack,
                           "wrote past the end of %s, over %s", array, word);
    return verdict_new(evidence, VERDICT_OVERFLOW, strength, store->stack,
                       "wrote out of bounds, over %s", word);
}

struct verdict verdict_of_maker(struct evidence *evidence, const struct lead *word,
                                const struct store *store)
{
    const struct hit *hit = store->hit;
    const char *value = hit->size == store->word.size && hit->new
                            ? hit->new
                            : evidence_format(evidence, "0x%" PRIx64, store->word.value);

    return verdict_new(evidence, VERDICT_BAD_WRITE, STRENGTH_PLAIN, store->stack, "set %s to %s",
                       describe_word(evidence, word), value);
}
