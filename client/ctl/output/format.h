/* The interface of an output format for `watch` and `break`: text, JSON Lines or the journal. */
#pragma once

#include "client/ctl/output/hit_groups.h"
#include "client/ctl/output/json_lines.h"
#include "client/ctl/output/output.h"
#include "client/lib/session.h"

struct format_settings {
    /* The clock's value at the start. Times are printed relative to it. */
    uint64_t start;
    bool all_registers;
    bool names_processes; /* hits may come from several processes, so show the pid */
};

struct totals {
    enum access access;
    uint64_t hits;
    struct drop_counts drops;
    size_t places; /* distinct stacks; 0 if they were not counted */
    bool has_more_places;
};

struct format {
    void (*change)(struct format *format, const struct watch_change *change);
    void (*notice)(struct format *format, const struct watch *watch, const char *message);
    void (*lost)(struct format *format, const struct watch *watch, uint64_t count);
    /* `same_as` is the number of an earlier hit that printed the same stack, or 0. */
    void (*hit)(struct format *format, const struct hit *hit, uint64_t seq, uint64_t same_as);
    void (*group)(struct format *format, const struct hit_group *group, uint64_t all_hits);
    void (*crash)(struct format *format, const struct crash *crash);
    /* `status` is as from wait(2), or -1 if it is unknown. */
    void (*exit)(struct format *format, const struct process *process, int status);
    void (*summary)(struct format *format, const struct totals *totals);
    void (*free)(struct format *format);
    bool counts_places; /* the format uses `same_as` and `places` */
};

/* `output` must outlive the format. Free the format with its `free` method. */
struct format *format_json(struct output *output, const struct format_settings *settings);
struct format *format_text(struct output *output, const struct format_settings *settings);

/* This format uses `output` only to record a failure. */
struct format *format_journal(struct output *output, const struct format_settings *settings);
/* Fails if systemd-journald cannot be reached. */
MUST_USE struct error *journal_check(void);

/* Adds the keys of a `hit` event, from `seq` on, to an open line. `start` is as in the settings. */
void line_hit_keys(struct json_lines *lines, const struct hit *hit, uint64_t seq, uint64_t start);

/* Writes the summary line of text output, with no newline. */
void put_totals(struct output *output, const struct totals *totals);
/* Writes the values that a group of hits had: "10 -> 11", or "1, 2, 3, ... last 99". */
void put_group_values(struct output *output, const struct hit_group *group);
