/* A thread-local of a library from dlopen has no fixed place: the dynamic linker allocates each
 * thread's copy when that thread first uses it. So each copy gets a probe of its own, from hooks on
 * the way into that allocation and out of it. For the library's own use. */
#pragma once

#include "client/lib/watch/watch_instance.h"

/* Says which hooks the binding needs. Once they are in place, call copies_survey. */
MUST_USE struct error *copies_begin(struct binding *binding);

/* Arms the copies that exist already. Unless the process is held, that is complete only once
 * `awaited_threads` of the process is 0 again. */
MUST_USE struct error *copies_survey(struct binding *binding);

/* Makes the thread's probe agree with its copy. */
MUST_USE struct error *copies_update(struct binding *binding, pid_t tid,
                                     const struct registers *registers);

/* Does nothing unless the hook is one of `allocations`. */
MUST_USE struct error *copies_take_hook(struct binding *binding, const struct hook *hook,
                                        const struct stop_event *stop);
