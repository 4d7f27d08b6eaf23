/* From touched bytes to hits. */
#include "daemon/engine/pages/hits.h"

#include "daemon/engine/pages/condition_words.h"
#include "proto/condition.h"

/* How much around the touched bytes a record carries, so that it holds the object that they are
 * part of: a word is seldom more than one member. */
enum { WORD_MARGIN = VALUE_MAX, WIDE_MARGIN = 4096 };

/* Empty while `end` is 0. */
struct stretch {
    uint64_t start, end;
};

struct access_match {
    struct stretch read, written, changed;
    uint32_t flags;
};

struct probe_data {
    struct access_match finding; /* empty between two reports */
    struct condition_words cells;
    bool is_copy; /* of a probe of another process in the same memory */
};

struct report {
    struct protection_table *table;
    const struct target *accessor;
    const struct touch *touches, *touches_end;
    UT_array *probes; /* that have a finding */
};

struct error *report_prepare(struct probe *probe)
{
    AUTO_FREE struct probe_data *data = NEW(struct probe_data);

    if (probe->state->size > VALUE_MAX && probe->condition)
        TRY(condition_words_assign(&data->cells, probe->condition));
    probe->data = TAKE(data);
    return NULL;
}

static struct stretch overlap(struct stretch a, struct stretch b)
{
    const struct stretch both = {MAX(a.start, b.start), MIN(a.end, b.end)};

    return both.start < both.end ? both : (struct stretch){0};
}

static void widen(struct stretch *stretch, struct stretch more)
{
    stretch->start = stretch->end ? MIN(stretch->start, more.start) : more.start;
    stretch->end = MAX(stretch->end, more.end);
}

static struct stretch stretch_of(uint64_t address, uint64_t size)
{
    return (struct stretch){address, address + MIN(size, ~address)};
}

static struct stretch part_in(const struct protection_table *table, const struct page *page,
                              const struct touch *touch)
{
    return overlap(stretch_of(page->address, table->page_size),
                   stretch_of(touch->address, touch->size));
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

static struct stretch find_change(const uint8_t *old, const uint8_t *new, struct stretch part)
{
    size_t first = 0, end = part.end - part.start;

    if (!memcmp(old, new, end))
        return (struct stretch){0};
    while (old[first] == new[first])
        first++;
    while (old[end - 1] == new[end - 1])
        end--;
    return (struct stretch){part.start + first, part.start + end};
}

static void note(const struct report *report, struct probe *probe, const struct touch *touch,
                 struct stretch part, struct stretch changed)
{
    struct access_match *finding = &((struct probe_data *)probe->data)->finding;
    const uint32_t flags = touch->flags | (changed.end ? HIT_WRITE : 0);

    if (!(flags & (probe->access == ACCESS_WRITE ? HIT_WRITE : HIT_READ | HIT_WRITE)))
        return;
    if (!finding->flags)
        array_push(report->probes, &probe);
    finding->flags |= flags;
    if (touch->flags & HIT_READ)
        widen(&finding->read, part);
    if (touch->flags & HIT_WRITE)
        widen(&finding->written, part);
    if (changed.end)
        widen(&finding->changed, changed);
}

static void examine(const struct report *report, const struct page *page, const struct touch *touch)
{
    const struct stretch touched = part_in(report->table, page, touch);
    const size_t size = touched.end - touched.start;
    AUTO_FREE uint8_t *now =
        page->before && can_change(touch) ? xreallocarray(NULL, 1, size) : NULL;
    const bool compares = now && protection_read(report->table, touched.start, now, size);

    ARRAY_FOREACH (const struct span, span, page->spans) {
        if (span->start >= touched.end || span->end <= touched.start)
            continue;

        const struct stretch part = overlap(touched, (struct stretch){span->start, span->end});
        note(report, span->probe, touch, part,
             compares ? find_change(page->before + (part.start - page->address),
                                    now + (part.start - touched.start), part)
                      : (struct stretch){0});
    }
}

/* False if they cannot be read. */
static bool read_values(const struct report *report, struct stretch wanted, uint8_t *old,
                        uint8_t *new)
{
    const size_t size = wanted.end - wanted.start;

    if (!protection_read(report->table, wanted.start, new, size))
        return false;
    memcpy(old, new, size);
    PAGES_FOREACH (page, report->table, wanted.start, size)
        for (const struct touch *touch = report->touches; touch < report->touches_end; touch++) {
            const struct stretch part = overlap(part_in(report->table, page, touch), wanted);

            if (part.end && page->before && can_change(touch))
                memcpy(old + (part.start - wanted.start),
                       page->before + (part.start - page->address), part.end - part.start);
        }
    return true;
}

static bool reports_read(const struct probe *probe, const struct access_match *finding)
{
    return probe->access == ACCESS_READ || !(finding->flags & HIT_WRITE);
}

static struct stretch choose_window(const struct probe_state *state, struct stretch touched)
{
    const uint64_t margin = touched.end - touched.start <= 8 ? WORD_MARGIN : WIDE_MARGIN;
    struct stretch window =
        overlap((struct stretch){touched.start - MIN(margin, touched.start), touched.end + margin},
                stretch_of(state->address, state->size));

    window.end = MIN(window.end, window.start + LARGE_VALUE_MAX);
    return window;
}

static bool fill_cells(const struct report *report, const struct probe *probe,
                       const struct large_trap *wide, uint64_t element, struct hit_event *trial)
{
    const struct condition_words *cells = &((const struct probe_data *)probe->data)->cells;
    const struct stretch watch = stretch_of(probe->state->address, probe->state->size);

    trial->old = trial->new = (union value){0};
    for (size_t i = 0; i < cells->count; i++) {
        struct stretch word = stretch_of(watch.start + cells->offsets[i], sizeof(uint64_t));
        size_t at = i * sizeof(uint64_t);

        if (cells->offsets[i] == CONDITION_ELEMENT)
            word = stretch_of(element, cells->element_size);
        if (cells->offsets[i] == CONDITION_ACCESSED) {
            if (!wide->accessed_size || wide->accessed_size > sizeof(uint64_t))
                return false;
            word = stretch_of(wide->accessed_address, wide->accessed_size);
            at += probe->target->arch->big_endian ? sizeof(uint64_t) - wide->accessed_size : 0;
        }
        if (!read_values(report, overlap(word, watch), trial->old.bytes + at,
                         trial->new.bytes + at))
            return false;
    }
    return true;
}

/* Leaves in `trial` the values of the first element that the condition does not reject, or else of
 * the last. False if they are unknown. */
static bool choose_values(const struct report *report, const struct probe *probe,
                          const struct large_trap *wide, struct hit_event *trial)
{
    const struct memory memory = target_memory(probe->target);
    const uint64_t size = ((const struct probe_data *)probe->data)->cells.element_size;
    const uint64_t end = wide->touched_address + wide->touched_size;
    uint64_t element =
        wide->touched_address - (wide->touched_address - probe->state->address) % (size ?: 1);

    for (; fill_cells(report, probe, wide, element, trial); element += size)
        if (!size || element + size >= end ||
            condition_run(probe->condition, trial, &memory) != CONDITION_FALSE)
            return true;
    return false;
}

static void judge_wide(const struct report *report, struct probe *probe, struct trap trap,
                       const struct access_match *finding)
{
    const bool is_read = reports_read(probe, finding), is_large = probe->state->size > VALUE_MAX;
    const struct stretch accessed = is_read ? finding->read : finding->written;
    const struct stretch touched = !is_read && finding->changed.end ? finding->changed : accessed;
    const struct stretch window = choose_window(probe->state, touched);
    const size_t size = window.end - window.start;
    AUTO_FREE uint8_t *values = xcalloc(2, size);
    const struct large_trap wide = {
        touched.start,  touched.end - touched.start,
        accessed.start, accessed.end - accessed.start,
        window.start,   size,
        values,         .has_changed = is_large && finding->changed.end};
    struct hit_event trial = {.tid = trap.thread->tid,
                              .registers = *(trap.registers ?: thread_registers(trap.thread))};

    if (!read_values(report, window, values, values + size))
        trap.flags |= HIT_NO_OLD | HIT_NO_NEW;
    if (is_large) {
        trap.skips_condition = !choose_values(report, probe, &wide, &trial);
        probe->state->old = trial.old;
        trap.new = &trial.new;
    }
    trap.wide = &wide;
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

void report_note_copy(struct probe *probe, const struct target *other)
{
    ((struct probe_data *)probe->data)->is_copy |= has_same_probe(other, probe);
}

/* A client that follows children gives each a copy of the watch. Where they share their memory, an
 * access is one hit: of the accessor's own copy or, if it has none, of the original. */
static bool is_left_to_another(const struct report *report, const struct probe *probe)
{
    return probe->target != report->accessor &&
           (((const struct probe_data *)probe->data)->is_copy ||
            has_same_probe(report->accessor, probe));
}

static void judge(const struct report *report, struct probe *probe, struct trap trap)
{
    const struct access_match finding =
        TAKE_AS(((struct probe_data *)probe->data)->finding, (struct access_match){0});
    struct probe_state *state = probe->state;
    union value new = {0};

    if (!probe_covers(probe, trap.thread) || is_left_to_another(report, probe))
        return;
    if (probe->access == ACCESS_READ && !(finding.flags & HIT_READ)) {
        state->drops.filtered++;
        return;
    }
    trap.flags |= finding.flags;
    trap.new = &new;
    if (state->size <= VALUE_MAX &&
        !read_values(report, stretch_of(state->address, state->size), state->old.bytes, new.bytes))
        trap.flags |= HIT_NO_OLD | HIT_NO_NEW;
    state->pending_flags = 0;
    if (state->size > sizeof(uint64_t))
        judge_wide(report, probe, trap, &finding);
    else
        probe_on_trap(probe, &trap);
}

/* So that no later access is blamed for this one's changes. */
static void account_for(const struct protection_table *table, const struct touch *touch)
{
    const struct memory memory = breakpoints_memory(table->memory);

    PAGES_FOREACH (page, table, touch->address, can_change(touch) ? touch->size : 0) {
        const struct stretch part = part_in(table, page, touch);

        if (page->before && (page->holders > 1 || page->openers))
            memory_read(&memory, part.start, page->before + (part.start - page->address),
                        part.end - part.start);
    }
}

bool report_touches(struct protection_table *table, const struct target *accessor,
                    const struct trap *trap, const struct touch *touches, size_t count)
{
    AUTO(array_free) UT_array *probes = ARRAY_NEW(struct probe *);
    const struct report report = {table, accessor, touches, touches + count, probes};

    for (size_t i = 0; i < count; i++)
        PAGES_FOREACH (page, table, touches[i].address, touches[i].size)
            examine(&report, page, &touches[i]);
    ARRAY_FOREACH (struct probe *, probe, probes)
        judge(&report, *probe, *trap);
    for (size_t i = 0; i < count; i++)
        account_for(table, &touches[i]);
    return utarray_len(probes);
}
