/* Watches and breakpoints as a user names them, through their whole life: waiting for a place or a
 * library, armed, moved, and ended. A breakpoint is a watch with ACCESS_EXECUTE. */
#pragma once

#include "client/lib/watch/watch_types.h"

/* Finds mistakes of syntax, with no process needed. */
MUST_USE struct error *watch_check(const char *what, const struct watch_settings *settings);

/* `what` is a location (debuginfo/address_space/lines.h) with ACCESS_EXECUTE, and otherwise an
 * object (debuginfo/expr/expr.h). The `change` handler hears the first state before this returns,
 * with `data` in place; what cannot work, now or later, is an error instead. `settings` is copied.
 */
MUST_USE struct error *watch_add(struct process *process, const char *what,
                                 const struct watch_settings *settings, void *data,
                                 struct watch **watch);

/* With `follow_forks`: gives every watch to the descendants that were there before we attached. */
void watches_take_descendants(struct session *session);

/* Disarms it. Hits and counts that are on their way still come, until watch_is_over. */
void watch_end(struct watch *watch);
bool watch_is_over(const struct watch *watch);

/* Disarms it, and nothing more is heard of it. The session frees those that are left. */
void watch_free(struct watch *watch);
