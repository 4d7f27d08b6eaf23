/* Carries a watch over to later runs of a program. A watch that names a local variable is armed
 * again when the program first reaches the line where it was set. Any other is armed from the
 * start. */
#pragma once

#include "client/lib/control/backtrace.h"

/* A watch in a form that needs no running process. It owns its strings. */
struct saved_watch {
    char *what; /* the expression, qualified by its file or function where that is needed */
    char *at;   /* the location at which to arm it, or NULL if it needs no frame */
};

/* Saves a watch on `what`, as that is understood in `frame`. `frame` may be NULL. `at` is the
 * location that the user gave with --at, or NULL. */
struct saved_watch saved_watch_make(const struct stopped_frame *frame, const char *what,
                                    const char *at);
void saved_watch_done(struct saved_watch *saved);
#define cleanup_saved_watch_done saved_watch_done

/* Arms a saved watch, with watch_add. If `settings.frame` is set, the watch is armed in that frame
 * now, and does not wait for its location. Unless `is_same_run`, a watch that is armed from the
 * start follows its pointers, because the program has yet to set them. */
MUST_USE struct error *saved_watch_add(const struct saved_watch *saved, struct process *process,
                                       struct watch_settings settings, bool is_same_run, void *data,
                                       struct watch **watch);

/* Whether the expression `text` names `object` in `scope`. */
bool expression_names_object(const struct scope *scope, const char *text,
                             const struct object *object);
