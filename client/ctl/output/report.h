/* Counts the events of watches, and decides when to show them: at once, as a table, or at the
 * end. */
#pragma once

#include "client/ctl/output/format.h"

enum { LAST_MAX = 1000000 };

struct report_settings {
    enum access access;
    bool json, journal;
    bool summary;          /* one entry for each stack */
    size_t last;           /* show only this many last hits, at the end; 0 for all */
    uint64_t limit;        /* nothing counts after this many hits; 0 for no limit */
    bool also_says_totals; /* print the totals on standard error too */
    struct format_settings format;
};

struct report;

/* `output` must outlive the report. `settings` is copied. */
struct report *report_new(struct output *output, const struct report_settings *settings);
void report_free(struct report *report);

/* These take the session's events, and copy what they need to keep. */
void report_hit(struct report *report, const struct hit *hit);
void report_drops(struct report *report, const struct watch *watch,
                  const struct drop_counts *drops);
void report_change(struct report *report, const struct watch_change *change);
void report_notice(struct report *report, const struct watch *watch, const char *message);
/* Notes how the target ended. It is shown by report_finish, after the hits. */
void report_exit(struct report *report, const struct process *process, int status);
/* Keeps a copy of the target's crash, which report_finish shows after the hits. */
void report_crash(struct report *report, const struct crash *crash);
/* Shows at once that a child has crashed. With --last, the hits that led to it come first. */
void report_child_exit(struct report *report, const struct process *process, int status);
/* Prints a message on standard error, in order with the results. */
PRINTF_LIKE(2, 3) void report_say(struct report *report, const char *format, ...);

/* Whether the number of hits has reached the limit. */
bool report_is_full(const struct report *report);
/* Redraws the live table if that is due. Returns the time at which to call it again, or 0 if
 * nothing is due before the next hit. */
uint64_t report_refresh(struct report *report);
/* Writes the results that were kept for the end, and the summary. */
void report_finish(struct report *report);
