/* Only the allocator may write a chunk's header or a free list's link. So the cause is the first
 * suspect word whose last writer is other code. */
#include "client/lib/why/heap_damage.h"

enum { ALLOCATOR_DEPTH_MAX = 4, ALIGNMENT = 16, HEADER_OFFSET = 8, FLAG_BITS = 7 };

static bool is_by_allocator(const struct observation *write)
{
    return call_is_allocator(write->store->callee.kind);
}

static bool is_header(const struct lead *word)
{
    return word->word.address % ALIGNMENT == HEADER_OFFSET && word->area == AREA_HEAP;
}

static const struct lead *as_metadata(struct evidence *evidence, const struct lead *lead)
{
    if (lead->role == ROLE_HEAP_METADATA)
        return lead;

    struct lead *copy = pool_keep(evidence->pool, xmemdup(lead, sizeof *lead));
    copy->role = ROLE_HEAP_METADATA;
    copy->name = NULL;
    copy->type = NULL;

    /* The frame of a hook moves the allocator's stack pointer, so that cannot narrow a site down.
     */
    struct site *sites = pool_keep(evidence->pool, xcalloc(lead->site_count + 1, sizeof *sites));
    for (size_t i = 0; i < lead->site_count; i++) {
        sites[i] = lead->sites[i];
        sites[i].sp = 0;
    }
    copy->sites = sites;
    return copy;
}

/* The last write, not counting those in which the allocator only changed flag bits. */
static const struct observation *find_last_write(const struct answer *answer,
                                                 const struct lead *word)
{
    const struct observation *write = answer_find(answer, word);

    for (const struct observation *earlier; write && is_by_allocator(write) &&
                                            store_is_update(write->store) &&
                                            (earlier = answer_last(answer, word, write->order)) &&
                                            (earlier->value ^ write->value) <= FLAG_BITS;)
        write = earlier;
    return write;
}

static bool was_allocators_word(const struct answer *answer, const struct lead *word)
{
    const struct observation *write = answer_find(answer, word);

    while (write && !is_by_allocator(write))
        write = answer_last(answer, word, write->order);
    return write;
}

static struct verdict judge_outside_write(const struct trail *trail, const struct lead *word)
{
    struct evidence *evidence = trail->planner->evidence;
    const struct question question = {{{.lead = word}}, 1, trail->before, word->word.address};
    const struct answer *answer = planner_ask(trail->planner, &question);
    const struct observation *write = answer ? find_last_write(answer, word) : NULL;

    if (!write)
        return verdict_of_obstacle(trail, word);

    const struct store *store = write->store;
    const struct heap_block *block = block_at(blocks_of(evidence, answer), write->order);
    const bool is_free = block_is_free_at(block, write->order);
    if (block && !is_free)
        return (struct verdict){0}; /* the word is the program's own */
    if (is_free && (store->use.base ? block_reaches(block, store->use.base) : !is_header(word)))
        return verdict_with_link(evidence, verdict_of_stale_use(evidence, block, store, NULL),
                                 (struct chain_link){word, store, .block = block});

    struct verdict verdict = verdict_new(evidence, VERDICT_OVERFLOW, STRENGTH_PROVEN, store->stack,
                                         "wrote outside its block, over the %s of a chunk",
                                         is_header(word) ? "header" : "links");
    verdict.is_certain = answer->has_heap || (is_header(word) && was_allocators_word(answer, word));
    return verdict_with_link(
        evidence, verdict,
        (struct chain_link){
            word, store,
            .block = answer->has_heap
                         ? find_overrun_block(trail, write, store->use.base, word->word.address)
                         : NULL});
}

static struct verdict explain_suspects(struct trail trail, const struct leads *leads,
                                       uint64_t heap_address);

/* The allocator may have made a bad link from a word that was damaged earlier. */
static struct verdict follow_allocator(struct trail trail, const struct lead *word,
                                       const struct observation *write)
{
    const struct leads *all = &write->store->sources;
    struct leads sources = {0};

    for (size_t i = 0; write->value > UINT32_MAX && i < all->count; i++)
        if (all->items[i]->kind == LEAD_DOUBT ||
            (all->items[i]->kind == LEAD_WORD && !all->items[i]->is_local &&
             all->items[i]->word.address != word->word.address))
            leads_add(&sources, all->items[i]);
    trail.before = write;
    trail.depth++;

    const struct verdict verdict = explain_suspects(trail, &sources, 0);
    return verdict.kind == VERDICT_UNKNOWN
               ? verdict
               : verdict_with_link(
                     trail.planner->evidence, verdict,
                     (struct chain_link){word, write->store, .source = verdict.chain->word});
}

static struct verdict explain_suspect(struct trail trail, const struct answer *answer,
                                      const struct lead *suspect)
{
    if (suspect->kind == LEAD_DOUBT) {
        trail.before = answer_find(answer, suspect);
        return trail.before ? explain_suspects(trail, &trail.before->leads, 0)
                            : (struct verdict){0};
    }

    const struct observation *write = find_last_write(answer, suspect);
    if (!write)
        return (struct verdict){0};
    if (is_by_allocator(write))
        return follow_allocator(trail, suspect, write);
    return was_allocators_word(answer, suspect) || !answer_is_whole(answer, suspect)
               ? judge_outside_write(&trail, suspect)
               : (struct verdict){0};
}

static struct leads words_and_doubts(struct evidence *evidence, const struct leads *leads)
{
    struct leads result = {0};

    for (size_t i = 0; i < leads->count; i++) {
        const struct lead *lead = leads->items[i];
        bool is_new = lead->kind == LEAD_WORD || lead->kind == LEAD_DOUBT;

        for (size_t j = 0; j < result.count && lead->kind == LEAD_WORD; j++)
            is_new &= result.items[j]->word.address != lead->word.address;
        if (is_new)
            leads_add(&result, as_metadata(evidence, lead));
    }
    return result;
}

/* Asks about the suspect at `first`, and about the words that follow it as far as there is room. */
static const struct answer *ask_about(const struct trail *trail, const struct leads *suspects,
                                      size_t first, uint64_t heap_address)
{
    struct question question = {.before = trail->before, .heap_address = heap_address};

    for (size_t i = first; i < suspects->count && question.count < QUESTION_LEADS_MAX; i++)
        if (i == first || suspects->items[i]->kind == LEAD_WORD)
            question.inquiries[question.count++].lead = suspects->items[i];
    return planner_ask(trail->planner, &question);
}

static struct verdict explain_suspects(struct trail trail, const struct leads *leads,
                                       uint64_t heap_address)
{
    const struct leads suspects = words_and_doubts(trail.planner->evidence, leads);

    for (size_t i = 0; i < suspects.count && trail.depth < ALLOCATOR_DEPTH_MAX; i++) {
        const struct lead *suspect = suspects.items[i];
        const struct answer *answer = ask_about(
            &trail, &suspects, i, trail.depth && !i ? suspect->word.address : heap_address);

        if (!answer)
            return verdict_of_obstacle(&trail, suspect->kind == LEAD_WORD ? suspect : NULL);

        const struct verdict verdict = explain_suspect(trail, answer, suspect);
        if (verdict.message)
            return verdict;
    }
    return (struct verdict){0};
}

/* The pointer that free or realloc was given. */
struct freed_pointer {
    uint64_t value;
    bool is_mapped;
    struct leads leads;
    const struct observation *before;
};

static struct freed_pointer look_at_call(const struct trail *trail, const struct lead *site)
{
    const struct answer *answer =
        planner_ask(trail->planner, &(struct question){{{.lead = site}}, .count = 1});
    const struct observation *call = answer ? answer_find(answer, site) : NULL;

    return call ? (struct freed_pointer){call->value, call->is_mapped, call->leads, call}
                : (struct freed_pointer){0};
}

/* The pointer may be one that an earlier owner of its memory has left there. */
static struct verdict judge_double_free(struct trail trail, const struct freed_pointer *pointer,
                                        const struct heap_block *block)
{
    trail.before = pointer->before;
    trail.is_speculative = true;

    const struct verdict origin = explain_leads(trail, &pointer->leads);
    for (const struct chain_link *link = origin.chain; link; link = link->next)
        if (origin.kind == VERDICT_UNINITIALISED && origin.is_certain && link->block &&
            link->block->allocated == origin.stack)
            return origin;
    return verdict_of_double_free(trail.planner->evidence, block);
}

static struct verdict explain_free(struct trail trail, const struct freed_pointer *pointer,
                                   const struct leads *suspects)
{
    struct evidence *evidence = trail.planner->evidence;
    const struct answer *answer = ask_about(&trail, suspects, 0, pointer->value);

    if (!answer)
        return verdict_of_obstacle(&trail, NULL);

    const struct heap_block *last = blocks_of(evidence, answer), *own = last;
    while (own && own->address != pointer->value)
        own = own->previous;
    trail.subject = "the pointer that was freed";
    if (own && own->freed_again)
        return judge_double_free(trail, pointer, own);

    const bool is_bad = !pointer->is_mapped || pointer->value % ALIGNMENT || (last && !own);
    const struct verdict damage =
        is_bad ? (struct verdict){0} : explain_suspects(trail, suspects, pointer->value);
    if (damage.message || own || (!is_bad && !answer->has_heap))
        return damage;
    trail.before = pointer->before;
    return explain_leads(trail, &pointer->leads);
}

struct verdict explain_allocator_failure(struct trail trail, const struct failure *failure)
{
    struct evidence *evidence = trail.planner->evidence;
    struct freed_pointer pointer = {failure->freed_pointer, failure->is_freed_pointer_mapped,
                                    .leads = failure->freed};
    struct leads suspects = words_and_doubts(evidence, &failure->leads);

    if (!pointer.value && pointer.leads.count && pointer.leads.items[0]->kind == LEAD_DOUBT) {
        pointer = look_at_call(&trail, pointer.leads.items[0]);
        if (pointer.is_mapped)
            leads_add(&suspects,
                      POOL_NEW(evidence->pool, struct lead, LEAD_WORD,
                               .trace.goal = GOAL_BAD_NUMBER,
                               .word = {pointer.value - HEADER_OFFSET, .size = HEADER_OFFSET},
                               .role = ROLE_HEAP_METADATA));
    }

    const struct verdict verdict = pointer.value ? explain_free(trail, &pointer, &suspects)
                                                 : explain_suspects(trail, &suspects, 0);
    if (verdict.message)
        return verdict;
    trail.planner->obstacle = "no other code wrote any of the words that it found wrong";
    trail.subject = "the damage to the heap";
    return verdict_of_obstacle(&trail, NULL);
}
