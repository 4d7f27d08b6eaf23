/* A thread's arrival at the `at` location of a watch. For the library's own use. */
#pragma once

#include "client/lib/watch/watch_instance.h"

/* The internal breakpoint at which the instance waits for an arrival at `address`. */
struct internal_breakpoint arrival_breakpoint(const struct watch_instance *instance,
                                              uint64_t address);
/* Compiles the condition of `at` for that address. The watch must have one. */
MUST_USE struct error *arrival_compile_condition(const struct watch_instance *instance,
                                                 uint64_t address, struct condition *condition);
/* Whether this stop is an arrival that the instance waits for, and its condition holds. */
bool arrival_is_awaited(const struct watch_instance *instance,
                        const struct internal_breakpoint *breakpoint,
                        const struct stop_event *stop);
/* Makes the thread's frame the scope of the instance, which then waits no longer. */
void arrival_enter(struct watch_instance *instance, uint64_t address,
                   const struct stop_event *stop);

/* With `at_each`, one instance waits for ever, and each arrival gets an instance of its own. This
 * ends and frees those that the new arrival replaces, and returns its instance, still stale. */
NEVER_NULL struct watch_instance *arrival_new_instance(struct watch_instance *waiting,
                                                       uint64_t address,
                                                       const struct stop_event *stop);
/* Whether the instance of an outer call already watches the same bytes. */
bool arrival_is_duplicate(const struct watch_instance *instance);
