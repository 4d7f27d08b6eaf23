/* The internal breakpoints that a process's watches wait at. An instance only records which ones it
 * needs, and instances that need the same one share it. For the library's own use. */
#pragma once

#include "client/lib/watch/watch_instance.h"

bool instance_needs_breakpoint(const struct watch_instance *instance,
                               const struct internal_breakpoint *wanted);

/* Sets those that the instance needs and that are not in place yet. `*may_have_missed` says that a
 * running thread could have passed one of them just before it was set. */
MUST_USE struct error *instance_add_breakpoints(const struct watch_instance *instance,
                                                bool *may_have_missed);

/* Removes those that no instance needs any more. */
void instances_prune_breakpoints(struct process *process);
