/* The watches of `monitor` commands. Those that need no frame are set again in each later run. */
#pragma once

#include "client/gdb/server.h"

/* The `data` of a session's watch. */
struct named_watch {
    unsigned number;
    char *phrase; /* holds the strings of `what` and `settings` */
    const char *what;
    struct watch_settings settings;
    bool outlasts_run;
    struct watch *watch; /* NULL until a program runs */
    char state[256];
    struct named_watch *prev, *next;
};

/* `phrase` is as in client/lib/watch/watch_spec.h, and may name the variables of the thread's frame
 * `level`. With no program, it waits for one. */
MUST_USE struct error *watches_add(struct server *server, const char *phrase, enum hold stop,
                                   pid_t tid, size_t level);
/* For a program that has just been started or attached to. */
void watches_carry_over(struct server *server, const struct inferior *inferior);
void watches_remove(struct server *server, struct named_watch *named);
