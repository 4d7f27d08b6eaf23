/* What page protection would break: it is refused beforehand, or given up in time. */
#pragma once

#include "daemon/engine/pages/pages_process.h"

/* These take every thread to be stopped, and change nothing in the process. */
MUST_USE struct error *hazards_of_process(struct guard *guard);
MUST_USE struct error *hazards_of_probe(struct guard *guard, const struct probe *probe);

/* Gives up the watches that the call, which the thread is entering, cannot live with. */
void hazards_of_call(struct guard *guard, const struct ward *ward);

/* Whether the thread stands in a restartable sequence, which any stop makes start again. */
bool is_in_restartable_sequence(struct thread *thread);
