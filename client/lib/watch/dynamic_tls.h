/* Watches a thread-local variable of a library that dlopen has loaded. It has no fixed offset: the
 * dynamic linker allocates each thread's copy when that thread first uses it. So each copy gets its
 * own remote watch, from internal breakpoints before and after that allocation. For the library's
 * own use. */
#pragma once

#include "client/lib/watch/watch_instance.h"

/* Records the internal breakpoints that the instance needs. Once they are in place, call
 * dynamic_tls_scan_threads. */
MUST_USE struct error *dynamic_tls_begin(struct watch_instance *instance);

/* Arms the copies that exist already. Unless the process is stopped, that is complete only once the
 * process's `awaited_threads` is 0 again. */
MUST_USE struct error *dynamic_tls_scan_threads(struct watch_instance *instance);

/* Adds, moves or removes the thread's remote watch, to match where its copy is now. */
MUST_USE struct error *dynamic_tls_update(struct watch_instance *instance, pid_t tid,
                                          const struct registers *registers);

/* Call at every stop at an internal breakpoint. It ignores those that are not in `allocations`. */
MUST_USE struct error *dynamic_tls_take_breakpoint(struct watch_instance *instance,
                                                   const struct internal_breakpoint *breakpoint,
                                                   const struct stop_event *stop);
