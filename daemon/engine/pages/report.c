/* From touched bytes to hits. */
#include "daemon/engine/pages/report.h"

/* How much around the touched bytes a record carries, so that it holds the object that they are
 * part of: a word is seldom more than one member. */
enum { WORD_MARGIN = VALUE_MAX, WIDE_MARGIN = 4096 };

/* Empty while `end` is 0. */
struct stretch {
    uint64_t start, end;
};

struct finding {
    struct stretch read, written, changed;
    uint32_t flags;
};

struct report {
    struct page_table *table;
    const struct touch *touches, *touches_end;
    UT_array *probes; /* that have a finding */
};

struct finding *finding_new(void)
{
    return NEW(struct finding);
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

static struct stretch part_in(const struct page_table *table, const struct page *page,
                              const struct touch *touch)
{
    return overlap(stretch_of(page->address, table->page_size),
                   stretch_of(touch->address, touch->size));
}

static bool can_change(const struct touch *touch)
{
    return touch->may_write || (touch->flags & HIT_WRITE);
}

bool is_watched(const struct page_table *table, uint64_t address, uint64_t size)
{
    PAGES_FOREACH(page, table, address, size)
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
    struct finding *finding = probe->data;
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
    const struct memory memory = target_memory(report->table->target);
    const struct stretch touched = part_in(report->table, page, touch);
    const size_t size = touched.end - touched.start;
    AUTO_FREE uint8_t *now =
        page->before && can_change(touch) ? xreallocarray(NULL, 1, size) : NULL;
    const bool compares = now && memory_read(&memory, touched.start, now, size);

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
    const struct memory memory = target_memory(report->table->target);
    const size_t size = wanted.end - wanted.start;

    if (!memory_read(&memory, wanted.start, new, size))
        return false;
    memcpy(old, new, size);
    PAGES_FOREACH(page, report->table, wanted.start, size)
    for (const struct touch *touch = report->touches; touch < report->touches_end; touch++) {
        const struct stretch part = overlap(part_in(report->table, page, touch), wanted);

        if (part.end && page->before && can_change(touch))
            memcpy(old + (part.start - wanted.start), page->before + (part.start - page->address),
                   part.end - part.start);
    }
    return true;
}

static struct stretch choose_subject(const struct probe *probe, const struct finding *finding)
{
    if (probe->access == ACCESS_READ || !(finding->flags & HIT_WRITE))
        return finding->read;
    return finding->changed.end ? finding->changed : finding->written;
}

static struct stretch choose_window(const struct probe_state *state, struct stretch subject)
{
    const uint64_t margin = subject.end - subject.start <= 8 ? WORD_MARGIN : WIDE_MARGIN;
    struct stretch window =
        overlap((struct stretch){subject.start - MIN(margin, subject.start), subject.end + margin},
                stretch_of(state->address, state->size));

    window.end = MIN(window.end, window.start + WIDE_VALUE_MAX);
    return window;
}

static void judge_large(const struct report *report, struct probe *probe, struct trap trap,
                        const struct finding *finding)
{
    const struct stretch subject = choose_subject(probe, finding);
    const struct stretch window = choose_window(probe->state, subject);
    const size_t size = window.end - window.start;
    AUTO_FREE uint8_t *values = xcalloc(2, size);
    const struct wide_trap wide = {.touched_address = subject.start,
                                   .touched_size = subject.end - subject.start,
                                   .address = window.start,
                                   .size = size,
                                   .values = values,
                                   .has_changed =
                                       finding->changed.end && probe->state->size > VALUE_MAX};

    if (!read_values(report, window, values, values + size))
        trap.flags |= HIT_NO_OLD | HIT_NO_NEW;
    trap.wide = &wide;
    probe_judge(probe, &trap);
}

static void judge(const struct report *report, struct probe *probe, struct trap trap)
{
    const struct finding finding = TAKE_AS(*(struct finding *)probe->data, (struct finding){0});
    struct probe_state *state = probe->state;
    const bool is_large = state->size > sizeof(uint64_t);
    union value new = {0};

    if (!probe_covers(probe, trap.thread))
        return;
    if (probe->access == ACCESS_READ && !(finding.flags & HIT_READ)) {
        state->tally.filtered++;
        return;
    }
    trap.flags |= finding.flags;
    trap.new = &new;
    if ((state->size <= VALUE_MAX || state->condition.length) &&
        !read_values(report, stretch_of(state->address, MIN(state->size, VALUE_MAX)),
                     state->old.bytes, new.bytes))
        trap.flags |= HIT_NO_OLD | HIT_NO_NEW;
    state->doubts = 0;
    if (is_large)
        judge_large(report, probe, trap, &finding);
    else
        probe_judge(probe, &trap);
}

/* So that no later access is blamed for this one's changes. */
static void account_for(const struct page_table *table, const struct touch *touch)
{
    const struct memory memory = target_memory(table->target);

    PAGES_FOREACH(page, table, touch->address, can_change(touch) ? touch->size : 0)
    {
        const struct stretch part = part_in(table, page, touch);

        if (page->before && (page->holders > 1 || page->openers))
            memory_read(&memory, part.start, page->before + (part.start - page->address),
                        part.end - part.start);
    }
}

bool report_touches(struct page_table *table, const struct trap *trap, const struct touch *touches,
                    size_t count)
{
    AUTO(array_free) UT_array *probes = ARRAY_NEW(struct probe *);
    const struct report report = {table, touches, touches + count, probes};

    for (size_t i = 0; i < count; i++)
        PAGES_FOREACH(page, table, touches[i].address, touches[i].size)
    examine(&report, page, &touches[i]);
    ARRAY_FOREACH (struct probe *, probe, probes)
        judge(&report, *probe, *trap);
    for (size_t i = 0; i < count; i++)
        account_for(table, &touches[i]);
    return utarray_len(probes);
}
