/* Watches and breakpoints, named as a user types them. A watch can wait for a location or a
 * library, be armed, move, and end. A breakpoint is a watch with ACCESS_EXECUTE. */
#pragma once

#include "client/lib/watch/watch_types.h"

/* Splits "TEXT if CONDITION" in place. Returns the condition, or NULL if there is no `if`. */
char *watch_cut_condition(char *text);

/* Checks the syntax of the expression and the condition. It needs no process. */
MUST_USE struct error *watch_check(const char *what, const struct watch_settings *settings);

/* Adds a watch. With ACCESS_EXECUTE, `what` is a location (see debuginfo/address_space/lines.h),
 * and otherwise an expression (see debuginfo/expr/expr.h). `what` and `settings` are copied, and
 * the session owns the watch.
 *
 * The `change` handler gets its first state before this returns, with `data` already set. A watch
 * that can never work gives an error instead. */
MUST_USE struct error *watch_add(struct process *process, const char *what,
                                 const struct watch_settings *settings, void *data,
                                 struct watch **watch);

/* With `follow_forks`, gives every watch to the descendants that existed before we attached. */
void watches_take_descendants(struct session *session);

/* Disarms it. Hits and counts that are already queued are still reported, until watch_is_over. */
void watch_end(struct watch *watch);
bool watch_is_over(const struct watch *watch);

/* Disarms and frees it, and drops its queued hits. The session frees the watches that are left. */
void watch_free(struct watch *watch);
