/* Makes hits cheaper by copying less stack. The daemon copies a thread's stack up to the thread
 * pointer, which includes all static thread-local storage. That has the same size in every thread,
 * so once one whole stack has been unwound, the daemon can be told to leave it out. For the
 * library's own use. */
#pragma once

#include "client/lib/target/process.h"

/* Call it for every hit. It does work only for the first few that are not the main thread's. */
void stack_trim_learn(struct process *process, const struct hit_event *record);
