/* Finds the cases in which page protection would harm the process, so that the watch is refused, or
 * is ended before the harm is done. */
#pragma once

#include "daemon/engine/pages/pages_space.h"

/* Return the reason why the address space, or this probe, cannot be watched. Every thread must be
 * stopped. They change nothing in the process. */
MUST_USE struct error *preflight_process(struct pages_space *space);
MUST_USE struct error *preflight_probe(struct pages_space *space, const struct probe *probe);

/* Aborts the probes that cannot safely outlast the system call that the thread is entering. */
void preflight_call(struct pages_space *space, const struct pages_thread *task);

/* Whether the thread is inside a restartable sequence, which the kernel restarts after any stop. */
bool is_in_restartable_sequence(struct thread *thread);
