/* Counts what watches find, and decides when to show it: at once, as a table, or at the end. */
#pragma once

#include "client/ctl/output/format.h"

enum { LAST_MAX = 1000000 };

struct report_settings {
    enum access access;
    bool json, journal;
    bool summary;          /* one entry for each stack */
    size_t last;           /* only the last hits, at the end; 0 for all */
    uint64_t limit;        /* nothing counts after this many hits; 0 for no limit */
    bool also_says_totals; /* on standard error */
    struct format_settings format;
};

struct report;

struct report *report_new(struct output *output, const struct report_settings *settings);
void report_free(struct report *report);

void report_hit(struct report *report, const struct hit *hit);
void report_tally(struct report *report, const struct watch *watch, const struct tally *tally);
void report_change(struct report *report, const struct watch_change *change);
void report_notice(struct report *report, const struct watch *watch, const char *message);
/* Shown at the end, after the hits that led to it. */
void report_exit(struct report *report, const struct process *process, int status);
/* Shown at once, since the watch goes on. With `last`, so are the hits that led to it. */
void report_child_exit(struct report *report, const struct process *process, int status);
/* A message on standard error, in its place among the results. */
PRINTF_LIKE(2, 3) void report_say(struct report *report, const char *format, ...);

bool report_is_full(const struct report *report);
/* Keeps the live table up to date. Returns when to call it again, or 0 for after the next hit. */
uint64_t report_refresh(struct report *report);
/* Shows what was held back, and the summary. */
void report_finish(struct report *report);
