/* One way of writing what watches find: text or JSON Lines. Times are since the start. */
#pragma once

#include "client/ctl/output/hit_groups.h"
#include "client/ctl/output/output.h"
#include "client/lib/session.h"

struct format_settings {
    uint64_t start;
    bool all_registers;
    bool names_processes; /* there may be several */
};

struct totals {
    enum access access;
    uint64_t hits;
    struct tally tally;
    size_t places; /* distinct stacks; 0 if they were not counted */
    bool has_more_places;
};

struct format {
    void (*change)(struct format *format, const struct watch_change *change);
    void (*notice)(struct format *format, const struct watch *watch, const char *message);
    void (*lost)(struct format *format, const struct watch *watch, uint64_t count);
    /* `same_as` is an earlier hit that showed this stack, or 0. */
    void (*hit)(struct format *format, const struct hit *hit, uint64_t seq, uint64_t same_as);
    void (*group)(struct format *format, const struct hit_group *group, uint64_t all_hits);
    /* `status` is as from wait(2), or -1. */
    void (*exit)(struct format *format, const struct process *process, int status);
    void (*summary)(struct format *format, const struct totals *totals);
    void (*free)(struct format *format);
    bool counts_places; /* it wants `same_as` and `places` */
};

struct format *format_json(struct output *output, const struct format_settings *settings);
struct format *format_text(struct output *output, const struct format_settings *settings);

/* It writes nothing to `output`, but records a failure there. */
struct format *format_journal(struct output *output, const struct format_settings *settings);
/* Whether there is a journal. */
MUST_USE struct error *journal_check(void);

/* The last line of text output, without its end. */
void put_totals(struct output *output, const struct totals *totals);
/* "10 -> 11", or "1, 2, 3, ... 99". */
void put_group_values(struct output *output, const struct hit_group *group);
