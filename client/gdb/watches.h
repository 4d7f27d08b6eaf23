/* The watches that the user sets with `monitor watch` and `monitor log`. gdb knows nothing of them,
 * so the server reports their hits as text, and sets them again in each later run. */
#pragma once

#include "base/text.h"
#include "client/lib/control/saved_watch.h"
#include "client/lib/hit/hit.h"

struct watches {
    struct named_watch *list;
    unsigned last_number;
    UT_string *console; /* where their reports go; it belongs to the server */
    pid_t stopping_tid; /* the thread of a hit that was printed, and whose stop is to come */
};

/* It is also the `data` of the session's watch. */
struct named_watch {
    struct watches *owner;
    unsigned number;
    char *spec; /* the typed text; `what` and the strings of `settings` point into it */
    const char *what;
    struct watch_settings settings;
    struct saved_watch saved;
    struct watch *watch; /* NULL until a program runs */
    char *state;         /* in words, for the user */
    struct named_watch *prev, *next;
};

/* `spec` is as in client/lib/watch/watch_spec.h, and may name the variables of `frame`, which may
 * be NULL. If `process` is NULL, the watch waits for the first run. */
MUST_USE struct error *watches_add(struct watches *watches, const char *spec, enum stop_scope stop,
                                   struct process *process, const struct stopped_frame *frame);
/* Sets the watches in a program that has just been started or attached to. Those that are still
 * armed in another process stay there. */
void watches_carry_over(struct watches *watches, struct process *process);
/* Ends the watch and frees it. */
void watches_remove(struct named_watch *named);

/* Handlers for the session, which report on the console. They do not use `context`. */
void watches_on_hit(void *context, const struct hit *hit);
void watches_on_drops(void *context, const struct watch *watch, const struct drop_counts *drops);
void watches_on_change(void *context, const struct watch_change *change);
void watches_on_notice(void *context, const struct watch *watch, const char *message);
