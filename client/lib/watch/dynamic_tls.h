/* A thread-local of a library from dlopen has no fixed place: the dynamic linker allocates each
 * thread's copy when that thread first uses it. So each copy gets a probe of its own, from hooks on
 * the way into that allocation and out of it. For the library's own use. */
#pragma once

#include "client/lib/watch/watch_instance.h"

/* Says which hooks the binding needs. Once they are in place, call dynamic_tls_scan_threads. */
MUST_USE struct error *dynamic_tls_begin(struct watch_instance *instance);

/* Arms the copies that exist already. Unless the process is held, that is complete only once
 * `awaited_threads` of the process is 0 again. */
MUST_USE struct error *dynamic_tls_scan_threads(struct watch_instance *instance);

/* Makes the thread's probe agree with its copy. */
MUST_USE struct error *dynamic_tls_update(struct watch_instance *instance, pid_t tid,
                                          const struct registers *registers);

/* Does nothing unless the hook is one of `allocations`. */
MUST_USE struct error *dynamic_tls_take_breakpoint(struct watch_instance *instance,
                                                   const struct internal_breakpoint *breakpoint,
                                                   const struct stop_event *stop);
