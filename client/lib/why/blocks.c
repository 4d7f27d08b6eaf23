/* Builds blocks from allocator calls. A pointer is stale if its block was freed between the last
 * time that the pointer was stored and its use, even if the memory has a new owner by then. */
#include "client/lib/why/blocks.h"

static void take_free(struct heap_block *last, const struct heap_event *event)
{
    struct heap_block *block = last;

    while (block && (block->address != event->address || block->allocator != event->allocator))
        block = (struct heap_block *)block->previous;
    if (block && block->freed) {
        block->freed_again = event->stack;
    } else if (block) {
        block->freed = event->stack;
        block->freed_at = event->order;
    }
}

const struct heap_block *blocks_of(struct evidence *evidence, const struct answer *answer)
{
    const struct heap_event *const end = answer->heap_events + answer->heap_event_count;
    struct heap_block *last = NULL;
    uint64_t nearest_start = 0;

    /* An allocator whose sizes are unknown also reports some blocks that lie below the address. */
    for (const struct heap_event *event = answer->heap_events; event < end; event++)
        if (!event->is_free && !event->size)
            nearest_start = MAX(nearest_start, event->address);
    for (const struct heap_event *event = answer->heap_events; event < end; event++) {
        if (event->is_free) {
            take_free(last, event);
        } else if (last && event->moved_from == event->address && last->address == event->address &&
                   !last->freed_again && event[-1].is_free && event[-1].is_by_realloc) {
            last->size = event->size; /* realloc has left it in place */
            last->freed = NULL;
        } else if (event->size || event->address == nearest_start) {
            last = POOL_NEW(evidence->pool, struct heap_block, event->address, event->size,
                            event->stack, .allocated_at = event->order, .previous = last);
            last->allocator = event->allocator;
            last->moved_from = event->moved_from == event->address ? 0 : event->moved_from;
        }
    }
    return last;
}

const struct heap_block *block_at(const struct heap_block *last, uint64_t order)
{
    while (last && last->allocated_at > order)
        last = last->previous;
    return last;
}

bool block_reaches(const struct heap_block *block, uint64_t pointer)
{
    return pointer >= block->address && (!block->size || pointer - block->address <= block->size);
}

/* Whether the call of `result` is the one that allocated the block, directly or by way of others.
 */
static bool was_allocated_by(const struct heap_block *block, const struct lead *result)
{
    const struct stack *whole = block->allocated, *call = result->stack;
    size_t first = 0;

    /* A function that jumps to the allocator is no longer on the stack when that runs. */
    while (result->is_tail_call && first < call->count &&
           call->frames[first]->pc == call->origin->pc)
        first++;
    for (size_t start = 0; start < whole->count; start++) {
        size_t same = 0;

        while (first + same < call->count && start + same < whole->count &&
               whole->frames[start + same]->pc == call->frames[first + same]->pc)
            same++;
        if (same && (first + same == call->count || start + same == whole->count))
            return true;
    }
    return false;
}

static struct pointer_history history_of_result(const struct lead *result,
                                                const struct heap_block *block)
{
    if (was_allocated_by(block, result))
        return (struct pointer_history){.age = AGE_FRESH};
    for (const struct heap_block *old = block->previous; old; old = old->previous)
        if (old->freed && was_allocated_by(old, result))
            return (struct pointer_history){AGE_STALE, old};
    return (struct pointer_history){.age = AGE_UNKNOWN};
}

const struct lead *pointer_step_back(struct planner *planner, const struct lead *pointer,
                                     uint64_t heap_address, const struct observation **when,
                                     const struct answer **result)
{
    const struct answer *answer =
        planner_ask(planner, &(struct question){{{.lead = pointer}}, 1, *when, heap_address});
    const struct observation *seen = answer ? answer_find(answer, pointer) : NULL;

    while (seen && seen->store && store_is_update(seen->store))
        seen = answer_last(answer, pointer, seen->order);
    *when = seen;
    if (result)
        *result = answer;
    if (!seen)
        return NULL;

    const struct leads *sources = seen->store ? &seen->store->sources : &seen->leads;
    return sources->count ? sources->items[0] : NULL;
}

struct pointer_history pointer_history(struct planner *planner, const struct lead *pointer,
                                       const struct observation *when, uint64_t address,
                                       const struct heap_block *block, unsigned copies)
{
    for (; pointer && block; copies--) {
        if (pointer->kind == LEAD_RESULT)
            return history_of_result(pointer, block);
        if (!copies || (pointer->kind != LEAD_WORD && pointer->kind != LEAD_DOUBT))
            break;

        const struct answer *answer;
        const struct lead *source = pointer_step_back(planner, pointer, address, &when, &answer);
        if (!when || !answer->has_heap)
            break;

        const struct heap_block *last = blocks_of(planner->evidence, answer);
        block = block_at(last, when->order);
        /* A stop at a call comes before the call runs, and so before any block that it allocates.
         */
        if (!when->store && source && source->kind == LEAD_RESULT && block != last)
            return history_of_result(source, last);
        if (block && block->freed &&
            (!pointer->trace.has_value || block_reaches(block, pointer->trace.value)))
            return (struct pointer_history){AGE_STALE, block};
        if (block != last)
            break;

        pointer = source;
    }
    return (struct pointer_history){.age = AGE_UNKNOWN};
}
