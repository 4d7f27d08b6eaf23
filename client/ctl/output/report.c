/* Shows the hits of `watch` and `break`: one by one, grouped by stack, or only the last few. */
#include "client/ctl/output/report.h"

#include "base/clock.h"
#include "client/ctl/output/live_table.h"

enum {
    READABLE_HITS_A_SECOND = 50,
    /* With an -n of at most this, every hit is printed, however fast they come. */
    READABLE_LIMIT = 1000,
    /* Without --summary, at most this many groups are kept in case the live table is needed. */
    UNASKED_GROUPS_MAX = 20000,
    FINAL_GROUPS_MAX = 20,
};

#define REFRESH_INTERVAL (250 * MILLISECOND)

struct kept_hit {
    struct hit *hit;
    uint64_t lost_before;
};

struct report {
    struct output *output;
    struct report_settings settings;
    struct format *format;
    struct totals totals;
    struct hit_groups groups;

    struct kept_hit *kept; /* for --last: a ring, indexed by the hit's number */
    uint64_t shown_kept;   /* the number of hits when the ring was last printed */
    uint64_t lost_since_hit;
    const struct watch *lossy_watch;

    bool may_tabulate, is_tabulating, is_drawn, is_outdated;
    uint64_t second_start, hits_this_second, drawn_at;

    bool has_begun; /* something was written, so a summary is due */
    bool has_exit;
    struct process exited; /* only its pid and name are set */
    int exit_status;
    struct crash *crash;
};

struct report *report_new(struct output *output, const struct report_settings *settings)
{
    struct report *report = NEW(struct report);

    report->output = output;
    report->settings = *settings;
    report->format = (settings->journal ? format_journal
                      : settings->json  ? format_json
                                        : format_text)(output, &settings->format);
    report->totals.access = settings->access;
    report->is_tabulating = settings->summary;
    report->may_tabulate = output->is_terminal && !settings->json && !settings->last &&
                           (!settings->limit || settings->limit > READABLE_LIMIT);
    report->groups.keeps_details = report->is_tabulating || report->may_tabulate;
    if (settings->last)
        report->kept = xcalloc(settings->last, sizeof *report->kept);
    return report;
}

void report_free(struct report *report)
{
    if (!report)
        return;
    for (size_t i = 0; i < report->settings.last; i++)
        hit_free(report->kept[i].hit);
    free(report->kept);
    crash_free(report->crash);
    hit_groups_clear(&report->groups);
    report->format->free(report->format);
    free(report);
}

bool report_is_full(const struct report *report)
{
    return report->settings.limit && report->totals.hits == report->settings.limit;
}

static void erase_table(struct report *report)
{
    if (report->is_drawn)
        live_erase(report->output);
    report->is_outdated |= report->is_drawn;
    report->is_drawn = false;
}

void report_say(struct report *report, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    erase_table(report);
    output_flush(report->output);
    say("%s", message);
}

static void defer_loss(struct report *report, const struct watch *watch, uint64_t count)
{
    report->lost_since_hit += count;
    report->lossy_watch = watch;
}

static void show_loss(struct report *report)
{
    if (report->lost_since_hit)
        report->format->lost(report->format, report->lossy_watch,
                             TAKE_AS(report->lost_since_hit, 0));
}

static void show_hit(struct report *report, const struct hit *hit, struct hit_group *group,
                     uint64_t seq)
{
    report->format->hit(report->format, hit, seq, group ? group->shown_as : 0);
    if (group && !group->shown_as)
        group->shown_as = seq;
}

static void keep_hit(struct report *report, const struct hit *hit)
{
    struct kept_hit *slot = &report->kept[(report->totals.hits - 1) % report->settings.last];

    hit_free(slot->hit);
    *slot = (struct kept_hit){hit_copy(hit), TAKE_AS(report->lost_since_hit, 0)};
}

static void check_hit_rate(struct report *report, const struct hit *hit)
{
    if (hit->time - report->second_start > SECOND) {
        report->second_start = hit->time;
        report->hits_this_second = 0;
    }
    if (++report->hits_this_second <= READABLE_HITS_A_SECOND)
        return;
    report->is_tabulating = true;
    report_say(report, "hits come too fast to read, so they are now counted by stack; "
                       "-o FILE or a pipe gets every one");
}

static struct hit_group *count_group(struct report *report, const struct hit *hit)
{
    struct hit_groups *groups = &report->groups;

    if (!report->settings.summary && !report->format->counts_places)
        return NULL;
    if (!report->settings.summary && groups->keeps_details &&
        HASH_COUNT(groups->table) == UNASKED_GROUPS_MAX && !hit_groups_find(groups, hit)) {
        groups->is_full = true;
        return NULL;
    }
    return hit_groups_add(groups, hit);
}

void report_hit(struct report *report, const struct hit *hit)
{
    if (report_is_full(report))
        return;
    if (report->output->is_stalled) {
        report->totals.drops.lost += 1 + hit->repeats;
        defer_loss(report, hit->watch, 1 + hit->repeats);
        return;
    }
    if (!report->kept)
        show_loss(report);

    struct hit_group *group = count_group(report, hit);
    report->totals.hits += 1 + hit->repeats;
    report->is_outdated = true;
    if (report->may_tabulate && !report->is_tabulating)
        check_hit_rate(report, hit);
    if (report->kept)
        keep_hit(report, hit);
    else if (!report->is_tabulating)
        show_hit(report, hit, group, report->totals.hits);
}

void report_drops(struct report *report, const struct watch *watch, const struct drop_counts *drops)
{
    if (report_is_full(report))
        return;
    drop_counts_add(&report->totals.drops, drops);
    report->is_outdated = true;
    if (drops->lost && report->kept) {
        defer_loss(report, watch, drops->lost);
    } else if (drops->lost && (report->settings.json || !report->is_tabulating)) {
        report->format->lost(report->format, watch, drops->lost);
    }
}

void report_change(struct report *report, const struct watch_change *change)
{
    /* A watch may move as often as it is hit. If single hits are not shown, neither are moves. */
    if (change->state == WATCH_MOVED && !report->settings.json &&
        (report->is_tabulating || report->kept))
        return;
    /* In text, a watch that is armed anew at each arrival is announced only once. */
    if (change->is_for_one_arrival && !report->settings.json &&
        (change->state != WATCH_ARMED || change->was_armed))
        return;
    erase_table(report);
    report->format->change(report->format, change);
    report->has_begun |= report->settings.json || change->state == WATCH_ARMED;
    /* Flush while the target is still stopped, so that this line precedes the target's own
     * output. */
    if (change->state == WATCH_ARMED)
        output_flush(report->output);
}

void report_notice(struct report *report, const struct watch *watch, const char *message)
{
    erase_table(report);
    report->format->notice(report->format, watch, message);
}

void report_exit(struct report *report, const struct process *process, int status)
{
    report->has_exit = true;
    report->exited.pid = process->pid;
    memcpy(report->exited.name, process->name, sizeof process->name);
    report->exit_status = status;
}

void report_crash(struct report *report, const struct crash *crash)
{
    crash_free(TAKE_AS(report->crash, crash_copy(crash)));
    report->has_begun = true;
}

static const struct totals *current_totals(struct report *report)
{
    report->totals.places = HASH_COUNT(report->groups.table);
    report->totals.has_more_places = report->groups.is_full;
    return &report->totals;
}

uint64_t report_refresh(struct report *report)
{
    if (!report->is_tabulating || !report->is_outdated || !report->output->is_terminal ||
        report->settings.json)
        return 0;

    const uint64_t now = clock_now();
    if (now < report->drawn_at + REFRESH_INTERVAL)
        return report->drawn_at + REFRESH_INTERVAL;
    live_draw(report->output, &report->groups, current_totals(report));
    report->drawn_at = now;
    report->is_drawn = true;
    report->is_outdated = false;
    return 0;
}

static void show_groups(struct report *report)
{
    AUTO(array_free) UT_array *ranked = hit_groups_ranked(&report->groups);
    const size_t count = utarray_len(ranked);
    const size_t shown = report->settings.summary ? count : MIN(count, FINAL_GROUPS_MAX);

    for (size_t i = 0; i < shown; i++)
        report->format->group(report->format, ARRAY_DATA(struct hit_group *, ranked)[i],
                              report->totals.hits);
    if (shown < count)
        report_say(report, "these are the %zu most frequent stacks; --summary lists all", shown);
}

static void show_kept(struct report *report)
{
    const uint64_t hits = report->totals.hits, last = report->settings.last;

    for (uint64_t i = MAX(hits - MIN(hits, last), report->shown_kept); i < hits; i++) {
        const struct kept_hit *kept = &report->kept[i % last];

        if (kept->lost_before)
            report->format->lost(report->format, report->lossy_watch, kept->lost_before);
        show_hit(report, kept->hit, hit_groups_find(&report->groups, kept->hit), i + 1);
    }
    show_loss(report);
    report->shown_kept = hits;
}

void report_child_exit(struct report *report, const struct process *process, int status)
{
    erase_table(report);
    if (report->kept)
        show_kept(report);
    if (process->crash)
        report->format->crash(report->format, process->crash);
    report->format->exit(report->format, process, status);
}

/* Prints the totals on standard error, for when the output is a file or has been closed. */
static void say_totals(const struct totals *totals)
{
    struct output line = {.fd = -1};

    utstring_init(&line.buffer);
    put_totals(&line, totals);
    say("%.*s", (int)utstring_len(&line.buffer), utstring_body(&line.buffer));
    utstring_done(&line.buffer);
}

void report_finish(struct report *report)
{
    if (!report->has_begun)
        return;
    erase_table(report);
    if (report->is_tabulating)
        show_groups(report);
    if (report->kept)
        show_kept(report);
    show_loss(report);
    if (report->crash)
        report->format->crash(report->format, report->crash);
    if (report->has_exit)
        report->format->exit(report->format, &report->exited, report->exit_status);
    report->format->summary(report->format, current_totals(report));
    output_drain(report->output);
    if (report->output->failure || report->settings.also_says_totals)
        say_totals(&report->totals);
}
