/* The parsed command line of `watch` and `break`. */
#pragma once

#include "client/ctl/commands/options.h"
#include "client/ctl/output/report.h"

enum handoff { HANDOFF_NONE, HANDOFF_STOP, HANDOFF_GDB };

struct watch_options {
    struct common_options common;
    char **whats;
    size_t what_count;
    struct watch_settings watch;
    struct session_settings session;
    struct report_settings report;
    uint64_t duration;
    enum handoff handoff;
    UT_array *ignored; /* of char *; the storage of `session.stacks.ignored` */
    char *condition;   /* the storage of `watch.condition` */
};

/* Exits on wrong usage. The options point into `argv`, and watch_options_done frees the rest. */
void watch_options_parse(struct watch_options *options, bool is_break, int argc, char **argv);
void watch_options_done(struct watch_options *options);
#define cleanup_watch_options_done watch_options_done
