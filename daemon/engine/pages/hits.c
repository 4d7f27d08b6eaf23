/* Builds hits from the touched bytes and the snapshots of their pages. */
#include "daemon/engine/pages/hits.h"

#include "daemon/engine/pages/checksums.h"
#include "daemon/engine/step_access.h"
#include "proto/condition.h"

/* How many bytes a hit carries on each side of the touched ones, so that the client can show the
 * whole member. An access of one word needs few, since it seldom covers more than one member. */
enum { WORD_MARGIN = VALUE_MAX, LARGE_MARGIN = 4096 };

struct hit_builder {
    struct protection_table *table;
    const struct target *accessor;
    const struct touch *touches, *touches_end;
    UT_array *probes; /* those that were touched */
};

struct error *hits_prepare(struct probe *probe)
{
    AUTO_FREE struct probe_data *data = NEW(struct probe_data);

    if (probe->state->size > VALUE_MAX && probe->condition)
        TRY(condition_words_assign(&data->words, probe->condition));
    probe->data = TAKE(data);
    return NULL;
}

static struct range overlap(struct range a, struct range b)
{
    const struct range both = {MAX(a.start, b.start), MIN(a.end, b.end)};

    return both.start < both.end ? both : (struct range){0};
}

static void widen(struct range *span_of_bytes, struct range more)
{
    span_of_bytes->start = span_of_bytes->end ? MIN(span_of_bytes->start, more.start) : more.start;
    span_of_bytes->end = MAX(span_of_bytes->end, more.end);
}

static struct range range_of(uint64_t address, uint64_t size)
{
    return (struct range){address, address + MIN(size, ~address)};
}

static struct range part_in(const struct protection_table *table, const struct page *page,
                            const struct touch *touch)
{
    return overlap(range_of(page->address, table->page_size),
                   range_of(touch->address, touch->size));
}

static bool can_change(const struct touch *touch)
{
    return touch->may_write || (touch->flags & HIT_WRITE);
}

bool is_watched(const struct protection_table *table, uint64_t address, uint64_t size)
{
    PAGES_FOREACH (page, table, address, size)
        ARRAY_FOREACH (const struct span, span, page->spans)
            if (span->start < address + size && address < span->end)
                return true;
    return false;
}

static struct range find_change(const uint8_t *old, const uint8_t *new, struct range part)
{
    size_t first = 0, end = part.end - part.start;

    if (!memcmp(old, new, end))
        return (struct range){0};
    while (old[first] == new[first])
        first++;
    while (old[end - 1] == new[end - 1])
        end--;
    return (struct range){part.start + first, part.start + end};
}

static void record_range(const struct hit_builder *builder, struct probe *probe,
                         const struct touch *touch, struct range part, struct range changed)
{
    struct touched_ranges *ranges = &((struct probe_data *)probe->data)->ranges;
    const uint32_t flags = touch->flags | (changed.end ? HIT_WRITE : 0);

    if (!(flags & (probe->access == ACCESS_WRITE ? HIT_WRITE : HIT_READ | HIT_WRITE)))
        return;
    if (!ranges->flags && !ranges->doubtful)
        array_push(builder->probes, &probe);
    ranges->flags |= flags;
    if (touch->flags & HIT_READ) {
        widen(&ranges->read, part);
        ranges->is_surely_read |= !touch->doubt_from || part.start < touch->doubt_from;
    }
    if (touch->flags & HIT_WRITE)
        widen(&ranges->written, part);
    if (changed.end)
        widen(&ranges->changed, changed);
}

/* An access to a page that was closed to it would have faulted. */
static void record_doubt(const struct hit_builder *builder, const struct page *page,
                         struct probe *probe, const struct touch *touch, struct range part)
{
    struct touched_ranges *ranges = &((struct probe_data *)probe->data)->ranges;
    const uint32_t doubtful = touch->doubtful & ((page->applied ? HIT_READ : 0) |
                                                 (page->applied & PROT_WRITE ? HIT_WRITE : 0));

    if (!doubtful_hit_flags(probe, 0, doubtful))
        return;
    if (!ranges->flags && !ranges->doubtful)
        array_push(builder->probes, &probe);
    ranges->doubtful |= doubtful;
    widen(&ranges->in_doubt, part);
}

static void record_touch(const struct hit_builder *builder, const struct page *page,
                         const struct touch *touch)
{
    const struct range touched = part_in(builder->table, page, touch);
    const size_t size = touched.end - touched.start;
    AUTO_FREE uint8_t *now =
        page->before && can_change(touch) ? xreallocarray(NULL, 1, size) : NULL;
    const bool compares = now && protection_read(builder->table, touched.start, now, size);

    ARRAY_FOREACH (const struct span, span, page->spans) {
        if (span->start >= touched.end || span->end <= touched.start)
            continue;

        const struct range part = overlap(touched, (struct range){span->start, span->end});
        record_range(builder, span->probe, touch, part,
                     compares ? find_change(page->before + (part.start - page->address),
                                            now + (part.start - touched.start), part)
                              : (struct range){0});
        record_doubt(builder, page, span->probe, touch, part);
    }
}

/* Reads the old and new values of the range. False if it is unreadable. */
static bool read_values(const struct hit_builder *builder, struct range wanted, uint8_t *old,
                        uint8_t *new)
{
    const size_t size = wanted.end - wanted.start;

    if (!protection_read(builder->table, wanted.start, new, size))
        return false;
    memcpy(old, new, size);
    PAGES_FOREACH (page, builder->table, wanted.start, size)
        for (const struct touch *touch = builder->touches; touch < builder->touches_end; touch++) {
            const struct range part = overlap(part_in(builder->table, page, touch), wanted);

            if (part.end && page->before && can_change(touch))
                memcpy(old + (part.start - wanted.start),
                       page->before + (part.start - page->address), part.end - part.start);
        }
    return true;
}

static bool reports_read(const struct probe *probe, const struct touched_ranges *ranges)
{
    return probe->access == ACCESS_READ || !(ranges->flags & HIT_WRITE);
}

static struct range choose_window(const struct probe_state *state, struct range touched)
{
    const uint64_t margin = touched.end - touched.start <= 8 ? WORD_MARGIN : LARGE_MARGIN;
    struct range window =
        overlap((struct range){touched.start - MIN(margin, touched.start), touched.end + margin},
                range_of(state->address, state->size));

    window.end = MIN(window.end, window.start + LARGE_VALUE_MAX);
    return window;
}

static bool fill_words(const struct hit_builder *builder, const struct probe *probe,
                       const struct large_trap *large, uint64_t element,
                       struct hit_event *candidate)
{
    const struct condition_words *words = &((const struct probe_data *)probe->data)->words;
    const struct range watch = range_of(probe->state->address, probe->state->size);

    candidate->old = candidate->new = (union value){0};
    for (size_t i = 0; i < words->count; i++) {
        struct range word = range_of(watch.start + words->offsets[i], sizeof(uint64_t));
        size_t at = i * sizeof(uint64_t);

        if (words->offsets[i] == CONDITION_ELEMENT)
            word = range_of(element, words->element_size);
        if (words->offsets[i] == CONDITION_ACCESSED) {
            if (!large->accessed_size || large->accessed_size > sizeof(uint64_t))
                return false;
            word = range_of(large->accessed_address, large->accessed_size);
            at += probe->target->arch->big_endian ? sizeof(uint64_t) - large->accessed_size : 0;
        }
        if (!read_values(builder, overlap(word, watch), candidate->old.bytes + at,
                         candidate->new.bytes + at))
            return false;
    }
    return true;
}

/* Runs the condition on each touched element. Leaves in `candidate` the values of the first element
 * that it does not reject, or else those of the last. False if the values are unreadable. */
static bool choose_values(const struct hit_builder *builder, const struct probe *probe,
                          const struct large_trap *large, struct hit_event *candidate)
{
    const struct memory memory = target_memory(probe->target);
    const uint64_t size = ((const struct probe_data *)probe->data)->words.element_size;
    const uint64_t end = large->touched_address + large->touched_size;
    uint64_t element =
        large->touched_address - (large->touched_address - probe->state->address) % (size ?: 1);

    for (; fill_words(builder, probe, large, element, candidate); element += size)
        if (!size || element + size >= end ||
            condition_run(probe->condition, candidate, &memory) != CONDITION_FALSE)
            return true;
    return false;
}

static void make_large_hit(const struct hit_builder *builder, struct probe *probe, struct trap trap,
                           const struct touched_ranges *ranges)
{
    const bool is_read = reports_read(probe, ranges), is_large = probe->state->size > VALUE_MAX;
    const struct range accessed = is_read ? ranges->read : ranges->written;
    const struct range touched = !is_read && ranges->changed.end ? ranges->changed : accessed;
    const struct range window = choose_window(probe->state, touched);
    const size_t size = window.end - window.start;
    AUTO_FREE uint8_t *values = xcalloc(2, size);
    const struct large_trap large = {
        touched.start,  touched.end - touched.start,
        accessed.start, accessed.end - accessed.start,
        window.start,   size,
        values,         .has_changed = is_large && ranges->changed.end};
    struct hit_event candidate = {.tid = trap.thread->tid,
                                  .registers = *(trap.registers ?: thread_registers(trap.thread))};

    if (!read_values(builder, window, values, values + size))
        trap.flags |= HIT_NO_OLD | HIT_NO_NEW;
    if (is_large) {
        trap.skips_condition = !choose_values(builder, probe, &large, &candidate);
        probe->state->old = candidate.old;
        trap.new = &candidate.new;
    }
    trap.large = &large;
    probe_on_trap(probe, &trap);
}

static bool has_same_probe(const struct target *target, const struct probe *probe)
{
    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        PROBES_FOREACH (own, target, engine_id)
            if (own->state->address == probe->state->address &&
                own->state->size == probe->state->size && own->access == probe->access)
                return true;
    return false;
}

void hits_note_copy(struct probe *probe, const struct target *other)
{
    ((struct probe_data *)probe->data)->is_copy |= has_same_probe(other, probe);
}

/* A client that follows children gives each a copy of the watch. Where they share their memory, an
 * access is one hit: of the accessor's own copy or, if it has none, of the original. */
static bool is_left_to_another(const struct hit_builder *builder, const struct probe *probe)
{
    return probe->target != builder->accessor &&
           (((const struct probe_data *)probe->data)->is_copy ||
            has_same_probe(builder->accessor, probe));
}

static void make_hit(const struct hit_builder *builder, struct probe *probe, struct trap trap)
{
    struct touched_ranges ranges =
        TAKE_AS(((struct probe_data *)probe->data)->ranges, (struct touched_ranges){0});
    const uint32_t doubt = doubtful_hit_flags(probe, ranges.flags, ranges.doubtful);
    struct probe_state *state = probe->state;
    union value new = {0};

    if (!probe_covers(probe, trap.thread) || is_left_to_another(builder, probe))
        return;
    if (doubt) {
        ranges.flags |= doubt;
        ranges.read = ranges.written = ranges.in_doubt;
    }
    if (probe->access == ACCESS_READ && !(ranges.flags & HIT_READ)) {
        state->drops.filtered++;
        return;
    }
    trap.flags |= ranges.flags;
    if (reports_read(probe, &ranges) && !ranges.is_surely_read)
        trap.flags |= HIT_UNCERTAIN;
    trap.new = &new;
    if (state->size <= VALUE_MAX &&
        !read_values(builder, range_of(state->address, state->size), state->old.bytes, new.bytes))
        trap.flags |= HIT_NO_OLD | HIT_NO_NEW;
    state->pending_flags = 0;
    if (state->size > sizeof(uint64_t))
        make_large_hit(builder, probe, trap, &ranges);
    else
        probe_on_trap(probe, &trap);
}

/* The snapshots are updated too, so that a later access is not blamed for this one's changes. */
static void accept_changes(const struct protection_table *table, const struct touch *touch)
{
    PAGES_FOREACH (page, table, touch->address, can_change(touch) ? touch->size : 0) {
        const struct range part = part_in(table, page, touch);

        if (page->users)
            checksums_accept(table, page, part.start, part.end - part.start);
    }
}

bool hits_report(struct protection_table *table, const struct target *accessor,
                 const struct trap *trap, const struct touch *touches, size_t count)
{
    AUTO(array_free) UT_array *probes = ARRAY_NEW(struct probe *);
    const struct hit_builder builder = {table, accessor, touches, touches + count, probes};

    for (size_t i = 0; i < count; i++)
        PAGES_FOREACH (page, table, touches[i].address, touches[i].size)
            record_touch(&builder, page, &touches[i]);
    ARRAY_FOREACH (struct probe *, probe, probes)
        make_hit(&builder, *probe, *trap);
    for (size_t i = 0; i < count; i++)
        accept_changes(table, &touches[i]);
    return utarray_len(probes);
}
