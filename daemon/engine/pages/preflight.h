/* What page protection would break: it is refused beforehand, or given up in time. */
#pragma once

#include "daemon/engine/pages/pages_space.h"

/* These take every thread to be stopped, and change nothing in the process. */
MUST_USE struct error *preflight_process(struct pages_space *space);
MUST_USE struct error *preflight_probe(struct pages_space *space, const struct probe *probe);

/* Gives up the watches that the call, which the thread is entering, cannot live with. */
void preflight_call(struct pages_space *space, const struct pages_thread *task);

/* Whether the thread stands in a restartable sequence, which any stop makes start again. */
bool is_in_restartable_sequence(struct thread *thread);
