/* Judges each word on the way. The last write of the value is a link if it only copied it, and
 * otherwise the cause. But a read or a write through a stale pointer, or outside its object, is the
 * cause whatever the value. */
#include "client/lib/why/chain.h"

#include "debuginfo/typeinfer/type_layout.h"

enum {
    DEPTH_MAX = 64,
    HISTORY_MAX = 32,
    POINTER_COPIES_MAX = 5,
    RUNS_FOR_SIDE_CHECKS = 5,
    MOVED_BY_MREMAP_MIN = 128 << 10,
    OVERRUN_DISTANCE_MAX = 1 << 24,
};

/* What one run has shown of a word. */
struct sighting {
    struct trail trail;
    struct evidence *evidence;
    const struct lead *word;
    const struct answer *answer;
    const struct heap_block *block; /* the last that held it, or NULL */
};

static struct verdict give_up(const struct trail *trail, const struct lead *word,
                              const char *reason)
{
    trail->planner->obstacle = reason;
    return verdict_of_obstacle(trail, word);
}

const struct heap_block *find_overrun_block(const struct trail *trail,
                                            const struct observation *when, uint64_t base,
                                            uint64_t address)
{
    if (!base || address - base + OVERRUN_DISTANCE_MAX > 2 * (uint64_t)OVERRUN_DISTANCE_MAX)
        return NULL;

    const struct answer *answer =
        planner_ask(trail->planner, &(struct question){.before = when, .heap_address = base});
    const struct heap_block *block = answer ? blocks_of(trail->planner->evidence, answer) : NULL;
    return block && block->size && address - block->address >= block->size ? block : NULL;
}

static struct verdict with_link(const struct sighting *sighting, struct verdict verdict,
                                const struct store *store, const struct heap_block *block)
{
    return verdict_with_link(sighting->evidence, verdict,
                             (struct chain_link){sighting->word, store, .block = block});
}

/* Whether an access counted from a pointer that lies in none of the blocks at the address. */
static bool comes_from_outside(const struct heap_block *block, uint64_t base)
{
    if (!block || !base || !block->size ||
        base - block->address + OVERRUN_DISTANCE_MAX > 2 * (uint64_t)OVERRUN_DISTANCE_MAX)
        return false;
    for (const struct heap_block *each = block; each; each = each->previous)
        if (block_reaches(each, base) && (each == block || each->freed))
            return false;
    return true;
}

static bool had_other_owner(const struct heap_block *block)
{
    for (const struct heap_block *old = block ? block->previous : NULL; old; old = old->previous)
        if (old->freed)
            return true;
    return false;
}

static bool is_pointer(const struct lead *word)
{
    return word->trace.goal == GOAL_BAD_POINTER;
}

static struct pointer_history age_of(const struct sighting *sighting, const struct lead *pointer,
                                     const struct observation *when, const struct heap_block *block)
{
    const struct trail *trail = &sighting->trail;
    const unsigned left = planner_runs_left(trail->planner);
    const unsigned spare = trail->has_left_locals ? left - MIN(left, RUNS_FOR_SIDE_CHECKS) : left;

    if (!had_other_owner(block))
        return (struct pointer_history){.age = AGE_FRESH};
    return pointer_history(trail->planner, pointer, when, sighting->word->word.address, block,
                           MIN(MAX(spare, 1), trail->has_left_locals ? 2 : POINTER_COPIES_MAX));
}

static struct verdict explain_word(struct trail trail, const struct lead *word);

static struct trail trail_behind(const struct sighting *sighting, const struct observation *write)
{
    struct trail trail = sighting->trail;

    trail.before = write ?: trail.before;
    trail.depth++;
    trail.has_left_locals |= !sighting->word->is_local;
    trail.is_read_by_realloc = false;
    return trail;
}

/* A write of text or input, or of a part of the word. Such bytes belong in a buffer. If the word is
 * not in one, they have run out of theirs. */
static struct verdict judge_bytes(const struct sighting *sighting, const struct store *store)
{
    const struct lead *word = sighting->word;
    const bool is_text =
        store->callee.kind == CALL_TEXT || (store->size == 1 && word->word.size > 1);
    const bool is_in_buffer = store->use.bounds.kind == BOUNDS_WITHIN ||
                              (sighting->trail.has_left_locals && !word->use.meant.size &&
                               (word->is_text || !word->type));
    struct verdict verdict = verdict_of_maker(sighting->evidence, sighting->word, store);

    /* The caller may have passed the size of the struct where it meant that of its first array. */
    const bool is_whole = store->use.bounds.kind == BOUNDS_WHOLE_STRUCT;
    const bool is_input_over_pointer =
        is_whole && is_pointer(word) && store->callee.kind == CALL_INPUT;
    if (is_in_buffer || (is_whole && !is_input_over_pointer)) {
        verdict.is_text = is_in_buffer && store->word.value;
        return verdict;
    }
    if (is_input_over_pointer ||
        (is_text && (is_pointer(word) || store->callee.kind == CALL_TEXT)) ||
        (is_pointer(word) && store->callee.kind == CALL_OTHER && !store->is_by_kernel))
        return verdict_of_overrun(sighting->evidence, store,
                                  describe_word(sighting->evidence, word), STRENGTH_STRONG);
    return verdict;
}

/* The code took a pointer that is the member of a struct for an element of an array of numbers. */
static bool is_mistyped(const struct lead *word, const struct store *store)
{
    return store->use.is_number && is_pointer(word) && word->type && word->use.meant.size &&
           word->type->kind == TYPE_POINTER;
}

static bool may_hold_copy(const struct leads *sources)
{
    const struct lead *lead = sources->items[0];

    return sources->count == 1 && !sources->arithmetic &&
           (lead->kind == LEAD_WORD || lead->kind == LEAD_LOST ||
            (lead->kind == LEAD_DOUBT && lead->may_be_copy));
}

/* Arithmetic is the cause, unless one of its operands was itself damaged. */
static struct verdict judge_arithmetic(const struct sighting *sighting,
                                       const struct observation *write, const struct store *store)
{
    struct trail behind = trail_behind(sighting, write);
    struct leads operands = {0};

    for (size_t i = 0; i < store->sources.count; i++)
        if (!behind.has_left_locals ||
            (store->sources.items[i]->kind == LEAD_WORD && !store->sources.items[i]->is_local))
            leads_add(&operands, store->sources.items[i]);
    if (operands.count && !behind.has_left_locals) {
        const struct verdict verdict = explain_leads(behind, &operands);

        if (verdict.kind != VERDICT_UNKNOWN || verdict.open_word)
            return verdict;
    } else if (operands.count && !TAKE_AS(behind.is_speculative, true) &&
               planner_runs_left(behind.planner) > RUNS_FOR_SIDE_CHECKS) {
        const struct verdict verdict = explain_leads(behind, &operands);

        if (verdict.strength != STRENGTH_PLAIN)
            return verdict;
    }
    return verdict_of_maker(sighting->evidence, sighting->word, store);
}

static struct verdict judge_copy(const struct sighting *sighting, const struct observation *write,
                                 const struct store *store, const struct lead **source)
{
    const struct lead *word = sighting->word;
    struct verdict verdict = explain_leads(trail_behind(sighting, write), &store->sources);
    const bool is_whole = store->use.bounds.kind == BOUNDS_WHOLE_STRUCT;

    /* The value was a constant after all, or comes from the program's initial data. */
    if (verdict.kind == VERDICT_BAD_WRITE && !verdict.chain && !verdict.is_text)
        return verdict_of_maker(sighting->evidence, sighting->word, store);
    *source = verdict.chain ? verdict.chain->word : NULL;
    if (!verdict.is_text || store->use.bounds.kind == BOUNDS_WITHIN || word->is_text ||
        (word->is_local && store->callee.kind == CALL_OTHER))
        return verdict;
    verdict.is_text =
        sighting->trail.has_left_locals && !is_whole && !word->use.meant.size && !word->type;
    /* This copy has turned text into a pointer. */
    if (!verdict.is_text && is_pointer(word)) {
        *source = NULL;
        return verdict_of_overrun(sighting->evidence, store,
                                  describe_word(sighting->evidence, word), STRENGTH_STRONG);
    }
    return verdict.chain ? verdict : verdict_of_maker(sighting->evidence, sighting->word, store);
}

/* Finds the arguments of the library call that made a write. Returns NULL if it cannot. */
static const struct store *complete_store(const struct sighting *sighting,
                                          const struct observation *write)
{
    const struct store *store = write->store;

    if (!store->call)
        return store;

    const struct question question = {{{store->call, store, sighting->word}}, 1, .before = write};
    const struct answer *answer = planner_ask(sighting->trail.planner, &question);
    const struct observation *call = answer ? answer_find(answer, store->call) : NULL;
    return call ? call->store : NULL;
}

static struct verdict judge_store(const struct sighting *sighting, const struct observation *write,
                                  const struct store *store, const struct lead **source)
{
    const struct lead *word = sighting->word;
    const enum call_kind call = store->callee.kind;

    if (store->use.bounds.kind == BOUNDS_OVERRUN || is_mistyped(word, store))
        return verdict_of_overrun(sighting->evidence, store,
                                  describe_word(sighting->evidence, word), STRENGTH_STRONG);
    if (call == CALL_TEXT || call == CALL_INPUT || call == CALL_FILL || store->is_by_kernel ||
        store->size < word->word.size)
        return judge_bytes(sighting, store);
    if (may_hold_copy(&store->sources))
        return judge_copy(sighting, write, store, source);
    if (store->sources.arithmetic)
        return judge_arithmetic(sighting, write, store);
    return verdict_of_maker(sighting->evidence, sighting->word, store);
}

/* Judges a write that the program made, to memory that was allocated then. */
static struct verdict judge_write(const struct sighting *sighting, const struct observation *write)
{
    struct evidence *evidence = sighting->evidence;
    const struct heap_block *block = block_at(sighting->block, write->order);
    const struct store *store = complete_store(sighting, write);
    const struct lead *source = NULL;

    if (!store && write->store->callee.kind == CALL_COPY)
        return verdict_of_obstacle(&sighting->trail, sighting->word);
    store = store ?: write->store;
    if (comes_from_outside(block, store->use.base))
        return with_link(sighting,
                         verdict_new(evidence, VERDICT_OVERFLOW, STRENGTH_PROVEN, store->stack,
                                     "wrote outside its block, over %s in another",
                                     describe_word(evidence, sighting->word)),
                         store, block);

    struct verdict verdict = judge_store(sighting, write, store, &source);
    if (verdict.strength != STRENGTH_PROVEN && !(source && sighting->trail.has_left_locals)) {
        const struct pointer_history writer = age_of(sighting, store->use.pointer, write, block);

        if (writer.age == AGE_STALE)
            return with_link(sighting, verdict_of_stale_use(evidence, writer.block, store, NULL),
                             store, writer.block);
    }
    return verdict_with_link(evidence, verdict,
                             (struct chain_link){sighting->word, store, source, .block = block});
}

/* A counter's last change need not be the wrong one, so all of them are shown. */
static struct verdict judge_counter(const struct sighting *sighting, const struct observation *last)
{
    const struct observation *history[HISTORY_MAX], *first = last;
    size_t count = 0;
    bool has_several_writers = false;

    do {
        if (count < HISTORY_MAX && !call_is_allocator(first->store->callee.kind))
            history[count++] = first;
        if (!store_is_update(first->store))
            break;
        has_several_writers |= first->store->stack->identity != last->store->stack->identity;
    } while ((first = answer_last(sighting->answer, sighting->word, first->order)));

    struct sighting start = *sighting;
    start.trail.is_speculative = true;

    struct verdict verdict = {0};
    if (first && !call_is_allocator(first->store->callee.kind))
        verdict = judge_write(&start, first);
    const bool is_damaged = verdict.strength != STRENGTH_PLAIN;
    if (!is_damaged) {
        const struct pointer_history writer = age_of(sighting, last->store->use.pointer, last,
                                                     block_at(sighting->block, last->order));

        verdict = writer.age == AGE_STALE
                      ? verdict_of_stale_use(sighting->evidence, writer.block, last->store, NULL)
                      : verdict_of_maker(sighting->evidence, sighting->word, last->store);
        verdict.is_certain = writer.age == AGE_STALE || !has_several_writers;
    }
    while (count-- > 0)
        if (!is_damaged || history[count] != first)
            verdict = verdict_with_link(sighting->evidence, verdict,
                                        (struct chain_link){sighting->word, history[count]->store,
                                                            .block = count ? NULL : sighting->block,
                                                            .is_history = count > 0});
    return verdict;
}

static struct verdict follow_realloc(const struct sighting *sighting,
                                     const struct observation *write)
{
    const struct heap_block *block = sighting->block;
    struct lead *old = pool_keep(sighting->evidence->pool, xmemdup(sighting->word, sizeof *old));
    struct trail behind = trail_behind(sighting, write);
    const uint64_t distance = block->moved_from - block->address;

    old->word.address += distance;
    old->use = (struct memory_use){.meant = old->use.meant};
    old->use.meant.start += distance;
    old->may_be_earlier = false;
    behind.is_read_by_realloc = true;
    return verdict_with_link(
        sighting->evidence, explain_word(behind, old),
        (struct chain_link){sighting->word, write ? write->store : NULL, old, .block = block});
}

static struct verdict judge_unset_heap_word(const struct sighting *sighting,
                                            const struct observation *write)
{
    const struct heap_block *block = sighting->block;
    const struct lead *word = sighting->word;

    if (block->moved_from && (write ? write->store->callee.kind == CALL_REALLOCATE
                                    : block->size >= MOVED_BY_MREMAP_MIN)) {
        const struct verdict verdict = follow_realloc(sighting, write);

        if (verdict.kind != VERDICT_UNKNOWN || !planner_runs_left(sighting->trail.planner))
            return verdict;
    }
    return with_link(sighting,
                     verdict_new(sighting->evidence, VERDICT_UNINITIALISED,
                                 word->word.value ? STRENGTH_STRONG : STRENGTH_PLAIN,
                                 block->allocated, "allocated a block in which %s was never set",
                                 describe_word(sighting->evidence, word)),
                     NULL, block);
}

/* Stops at the load in another run, to learn when it ran and which address it read. */
static struct verdict time_the_load(const struct sighting *sighting)
{
    struct lead *load = POOL_NEW(sighting->evidence->pool, struct lead, LEAD_DOUBT,
                                 sighting->word->trace, .site_count = 1, sighting->word->sites);

    return explain_leads(sighting->trail, &(struct leads){1, .items = {load}});
}

/* No write of the program's has made the value, and no block is known to hold the word. */
static struct verdict judge_unwritten(const struct sighting *sighting,
                                      const struct observation *write)
{
    struct evidence *evidence = sighting->evidence;
    const struct trail *trail = &sighting->trail;
    const struct lead *word = sighting->word;
    const char *name = describe_word(evidence, word);

    /* The address of a load that lies far back was worked out, and may be the wrong one. */
    if (word->may_be_earlier && word->site_count && word->area == AREA_STACK)
        return time_the_load(sighting);
    if (!write && (!answer_is_whole(sighting->answer, word) ||
                   (word->area == AREA_STATIC && answer_last(sighting->answer, word, UINT64_MAX))))
        return give_up(trail, word, "no write of that value was seen");
    if (word->area == AREA_STACK && word->owner_stack)
        return with_link(sighting,
                         verdict_new(evidence, VERDICT_UNINITIALISED, STRENGTH_STRONG,
                                     word->owner_stack, "never set %s", name),
                         NULL, NULL);
    if (word->area == AREA_STATIC && !word->word.value && word->name)
        return with_link(sighting,
                         verdict_new(evidence, VERDICT_UNINITIALISED, STRENGTH_PLAIN, NULL,
                                     "nothing ever set %s", name),
                         NULL, NULL);
    if (word->area == AREA_STATIC && trail->depth) {
        struct verdict verdict =
            verdict_new(evidence, VERDICT_BAD_WRITE, STRENGTH_PLAIN, word->stack,
                        "took %s from the program's initial data", trail->subject);

        verdict.is_text = word->is_text || !word->name;
        return verdict;
    }

    const struct heap_block *overrun =
        word->area == AREA_HEAP && sighting->answer->has_heap && word->stack
            ? find_overrun_block(trail, trail->before, word->use.base, word->word.address)
            : NULL;
    if (overrun)
        return with_link(sighting,
                         verdict_new(evidence, VERDICT_OVERFLOW, STRENGTH_PROVEN, word->stack,
                                     "read outside its block"),
                         NULL, overrun);
    return give_up(trail, word,
                   write ? "the allocator wrote it last, and its block is not known"
                         : "no write to it was seen");
}

/* The write was made for an earlier call whose frame was at the same place. */
static bool is_left_over(const struct lead *word, const struct store *store)
{
    return word->owner.cfa && store->owner.cfa && store->use.bounds.kind != BOUNDS_OVERRUN &&
           (store->owner.cfa != word->owner.cfa || store->owner.function != word->owner.function);
}

static struct verdict judge_value(const struct sighting *sighting, const struct observation *write)
{
    const struct heap_block *block = sighting->block;
    const bool is_by_allocator = write && call_is_allocator(write->store->callee.kind);

    if (block && (!write || write->order < block->allocated_at) &&
        (write || answer_is_whole(sighting->answer, sighting->word) ||
         !sighting->answer->is_heap_whole))
        return judge_unset_heap_word(sighting, write);
    if (is_by_allocator && write->store->callee.kind == CALL_REALLOCATE &&
        !sighting->answer->has_heap && may_hold_copy(&write->store->sources))
        return judge_write(sighting, write);
    if (!write || is_by_allocator || is_left_over(sighting->word, write->store))
        return judge_unwritten(sighting, write);
    return store_is_update(write->store) ? judge_counter(sighting, write)
                                         : judge_write(sighting, write);
}

static bool disagree_on_type(const struct lead *word, const struct store *store)
{
    const struct type *read = word->use.meant.type, *written = store->use.meant.type;

    return read && written &&
           !type_layout_common(read, (int64_t)(word->word.address - word->use.meant.start), written,
                               (int64_t)(word->word.address - store->use.meant.start));
}

static struct verdict judge_heap_word(const struct sighting *sighting,
                                      const struct observation *write)
{
    struct evidence *evidence = sighting->evidence;
    const struct lead *word = sighting->word;
    const struct heap_block *block = sighting->block;
    const struct heap_block *at_write = write ? block_at(block, write->order) : NULL;
    const bool is_by_program = write && !call_is_allocator(write->store->callee.kind);

    for (const struct heap_block *each = block; each; each = each->previous)
        if (each->freed_again)
            return with_link(sighting, verdict_of_double_free(evidence, each), NULL, NULL);
    if (sighting->trail.is_read_by_realloc)
        return judge_value(sighting, write);
    if (is_by_program && block_is_free_at(at_write, write->order) && at_write == block &&
        !comes_from_outside(at_write, write->store->use.base))
        return with_link(sighting, verdict_of_stale_use(evidence, at_write, write->store, NULL),
                         write->store, at_write);
    if (word->may_be_earlier && word->site_count && at_write && at_write->freed &&
        at_write->freed_at > write->order)
        return time_the_load(sighting);
    if (comes_from_outside(block, word->use.base))
        return with_link(sighting,
                         verdict_new(evidence, VERDICT_OVERFLOW, STRENGTH_PROVEN, word->stack,
                                     "read outside its block"),
                         NULL, block);
    if (block->freed && word->stack)
        return with_link(sighting, verdict_of_stale_use(evidence, block, NULL, word->stack),
                         write ? write->store : NULL, block);

    /* The read's pointer was watched in the same run, so checking it costs no further run. */
    struct pointer_history reader =
        had_other_owner(block) && !sighting->trail.has_left_locals
            ? pointer_history(sighting->trail.planner, word->use.pointer, sighting->trail.before,
                              word->word.address, block, 1)
            : (struct pointer_history){.age = AGE_UNKNOWN};
    struct verdict verdict = {0};
    if (reader.age != AGE_STALE)
        verdict = judge_value(sighting, write);
    if (reader.age == AGE_UNKNOWN && verdict.strength != STRENGTH_PROVEN)
        reader = age_of(sighting, word->use.pointer, sighting->trail.before, block);
    if (reader.age == AGE_STALE)
        return with_link(sighting, verdict_of_stale_use(evidence, reader.block, NULL, word->stack),
                         write ? write->store : NULL, reader.block);
    if (reader.age == AGE_UNKNOWN && verdict.strength != STRENGTH_PROVEN && is_by_program &&
        disagree_on_type(word, write->store))
        verdict.is_certain = false;
    return verdict;
}

/* Whether the word held something else than the code that read it expected there. */
static bool is_strange_for_reader(const struct lead *word, const struct observation *write,
                                  const struct verdict *verdict)
{
    const struct store *store = write ? write->store : NULL;

    if (!store || verdict->kind == VERDICT_UNKNOWN)
        return word->area == AREA_HEAP;
    if (store->use.bounds.kind == BOUNDS_OVERRUN && store->use.bounds.array &&
        store->callee.kind == CALL_TEXT)
        return false;
    return verdict->is_text || disagree_on_type(word, store) ||
           (verdict->kind == VERDICT_OVERFLOW && verdict->stack == store->stack);
}

/* The word may be right, and the pointer through which it was read be wrong. */
static struct verdict check_reading_pointer(const struct sighting *sighting, struct verdict verdict)
{
    struct trail trail = sighting->trail;

    if (trail.is_speculative || planner_runs_left(trail.planner) < RUNS_FOR_SIDE_CHECKS)
        return verdict;
    trail.is_speculative = trail.has_left_locals = true;
    trail.depth++;

    const struct verdict of_pointer =
        explain_leads(trail, &(struct leads){1, .items = {sighting->word->use.pointer}});
    if (of_pointer.strength != STRENGTH_PLAIN && of_pointer.is_certain)
        return with_link(sighting, of_pointer, NULL, NULL);
    verdict.is_certain &= !verdict.is_text || !sighting->word->use.meant.size;
    return verdict;
}

/* A pointer to a local variable may have outlived its frame, whose place another has taken. */
static struct verdict check_frame_of_pointer(const struct sighting *sighting,
                                             struct verdict verdict)
{
    struct planner *planner = sighting->trail.planner;
    const struct lead *word = sighting->word, *pointer = word->use.pointer;
    const struct observation *when = sighting->trail.before;

    for (unsigned copies = 0;
         pointer && copies < POINTER_COPIES_MAX && verdict.kind != VERDICT_OVERFLOW &&
         (pointer->kind == LEAD_WORD || pointer->kind == LEAD_DOUBT) &&
         planner_runs_left(planner) > RUNS_FOR_SIDE_CHECKS;
         copies++)
        pointer = pointer_step_back(planner, pointer, 0, &when, NULL);
    if (!pointer || !pointer->pointee.cfa || !word->stack ||
        (pointer->pointee.cfa == word->owner.cfa &&
         pointer->pointee.function == word->owner.function))
        return verdict;
    /* The frame is still there, and the pointer has merely run beyond it. */
    if (word->word.address >= pointer->pointee.cfa)
        return verdict;
    return with_link(
        sighting,
        verdict_new(
            sighting->evidence, VERDICT_USE_AFTER_FREE, STRENGTH_PROVEN, pointer->stack,
            "took the address of a local variable, which %s used after the function had returned",
            describe_place(sighting->evidence, word->stack)),
        NULL, NULL);
}

static uint64_t heap_address_of(const struct planner *planner, const struct lead *word)
{
    const bool may_be_in_pool = word->area == AREA_STATIC && planner->evidence->allocator_count;

    return word->area == AREA_HEAP || may_be_in_pool ? word->word.address : 0;
}

static struct verdict explain_word(struct trail trail, const struct lead *word)
{
    struct evidence *evidence = trail.planner->evidence;
    struct question question = {
        {{.lead = word}}, 1, trail.before, heap_address_of(trail.planner, word)};
    struct sighting sighting = {trail, evidence, .word = word};

    if (word->use.bounds.kind == BOUNDS_OVERRUN)
        return with_link(&sighting,
                         verdict_new(evidence, VERDICT_OVERFLOW, STRENGTH_PROVEN, word->stack,
                                     "read past the end of %s",
                                     word->use.bounds.array ?: "its array"),
                         NULL, NULL);
    if (word->is_in_dead_frame)
        return check_frame_of_pointer(
            &sighting,
            give_up(&trail, word, "it lies in the frame of a function that has returned"));
    if (question.heap_address && word->use.pointer && word->use.pointer->kind == LEAD_WORD)
        question.inquiries[question.count++].lead = word->use.pointer;
    sighting.answer = planner_ask(trail.planner, &question);
    if (!sighting.answer)
        return verdict_of_obstacle(&trail, word);

    const struct observation *write = answer_find(sighting.answer, word);
    if (word->role == ROLE_FRAME_LINK && !write)
        return give_up(&trail, word, "no write of that value was seen");
    if (word->role == ROLE_FRAME_LINK)
        return with_link(&sighting,
                         verdict_of_overrun(evidence, write->store, trail.subject, STRENGTH_PROVEN),
                         write->store, NULL);
    sighting.block = question.heap_address ? blocks_of(evidence, sighting.answer) : NULL;

    const struct verdict verdict =
        sighting.block ? judge_heap_word(&sighting, write) : judge_value(&sighting, write);
    if (verdict.strength == STRENGTH_PROVEN || !word->use.pointer)
        return verdict;
    if (word->area == AREA_STACK)
        return check_frame_of_pointer(&sighting, verdict);
    return is_strange_for_reader(word, write, &verdict) ? check_reading_pointer(&sighting, verdict)
                                                        : verdict;
}

static struct verdict explain_doubt(struct trail trail, const struct lead *doubt)
{
    const struct answer *answer = planner_ask(
        trail.planner, &(struct question){{{.lead = doubt}}, 1, .before = trail.before});

    if (!answer)
        return verdict_of_obstacle(&trail, NULL);
    trail.before = answer_find(answer, doubt);
    if (!trail.before)
        return give_up(&trail, NULL, "none of the instructions that could have made it did so");
    return explain_leads(trail, &trail.before->leads);
}

static struct verdict explain_lead(struct trail trail, const struct lead *lead)
{
    struct evidence *evidence = trail.planner->evidence;

    if (trail.depth > DEPTH_MAX)
        return give_up(&trail, NULL, "it was copied too many times");
    switch (lead->kind) {
    case LEAD_WORD:
        return explain_word(trail, lead);
    case LEAD_DOUBT:
        return explain_doubt(trail, lead);
    case LEAD_MADE:
        return verdict_new(evidence, VERDICT_BAD_WRITE, STRENGTH_PLAIN, lead->stack, "made %s",
                           trail.subject);
    case LEAD_RESULT:
        return verdict_new(evidence, VERDICT_BAD_WRITE, STRENGTH_PLAIN, lead->stack,
                           "got %s as the result of a call", trail.subject);
    default:
        return give_up(&trail, NULL, "the code that set its register cannot be followed");
    }
}

/* Orders the leads so that the word that was written last comes first. */
static struct leads order_by_last_write(const struct trail *trail, const struct leads *leads)
{
    struct question question = {.before = trail->before};
    uint64_t orders[LEADS_MAX] = {0};
    struct leads ordered = *leads;

    for (size_t i = 0; i < leads->count && question.count < QUESTION_LEADS_MAX; i++)
        if (leads->items[i]->kind == LEAD_WORD) {
            question.inquiries[question.count++].lead = leads->items[i];
            question.heap_address =
                question.heap_address ?: heap_address_of(trail->planner, leads->items[i]);
        }

    const struct answer *answer =
        question.count > 1 ? planner_ask(trail->planner, &question) : NULL;
    for (size_t i = 0; answer && i < leads->count; i++) {
        const struct observation *write = answer_find(answer, leads->items[i]);
        const uint64_t order = write ? write->order : 0;
        size_t place = i;

        for (; place && orders[place - 1] < order; place--) {
            orders[place] = orders[place - 1];
            ordered.items[place] = ordered.items[place - 1];
        }
        orders[place] = order;
        ordered.items[place] = leads->items[i];
    }
    return ordered;
}

struct verdict explain_leads(struct trail trail, const struct leads *leads)
{
    if (!leads->count)
        return give_up(&trail, NULL, "the code that set its register cannot be followed");
    if (leads->count == 1)
        return explain_lead(trail, leads->items[0]);

    /* If one of several operands was damaged, that is the cause. Otherwise the one that changed
     * last is the likeliest. */
    const struct leads ordered = order_by_last_write(&trail, leads);
    struct verdict likeliest = {0};
    for (size_t i = 0; i < ordered.count; i++) {
        const struct verdict verdict = explain_lead(trail, ordered.items[i]);

        if (verdict.strength != STRENGTH_PLAIN)
            return verdict;
        if (!i || (likeliest.kind == VERDICT_UNKNOWN && !likeliest.open_word))
            likeliest = verdict;
    }
    likeliest.is_certain = false;
    return likeliest;
}
