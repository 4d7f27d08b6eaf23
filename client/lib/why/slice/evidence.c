/* Keeps stacks, hits and text until the end of an investigation. */
#include "client/lib/why/slice/evidence.h"

struct evidence *evidence_new(const struct allocator_names *allocators, size_t count)
{
    struct evidence *evidence = NEW(struct evidence);

    *evidence = (struct evidence){
        pool_new(), ARRAY_NEW(struct stack *), ARRAY_NEW(struct hit *), allocators,
        count,      ARRAY_NEW(struct stack *)};
    return evidence;
}

void evidence_free(struct evidence *evidence)
{
    if (!evidence)
        return;
    ARRAY_FOREACH (struct hit *, hit, evidence->hits)
        hit_free(*hit);
    ARRAY_FOREACH (struct stack *, stack, evidence->stacks)
        stack_drop(*stack);
    array_free(evidence->hits);
    array_free(evidence->stacks);
    array_free(evidence->doubtful_stacks);
    array_free(evidence->pool);
    free(evidence);
}

void evidence_doubt_line(struct evidence *evidence, struct stack *stack)
{
    if (!evidence_is_line_doubtful(evidence, stack))
        array_push(evidence->doubtful_stacks, &stack);
}

bool evidence_is_line_doubtful(const struct evidence *evidence, const struct stack *stack)
{
    ARRAY_FOREACH (struct stack *, each, evidence->doubtful_stacks)
        if (*each == stack)
            return true;
    return false;
}

struct stack *evidence_keep_stack(struct evidence *evidence, struct stack *stack)
{
    array_push(evidence->stacks, &stack);
    return stack_keep(stack);
}

const struct hit *evidence_copy_hit(struct evidence *evidence, const struct hit *hit)
{
    struct hit *copy = hit_copy(hit);

    array_push(evidence->hits, &copy);
    return copy;
}

const char *evidence_format(struct evidence *evidence, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return pool_keep(evidence->pool, text);
}
