/* A thread's hit carries its stack up to the thread pointer, and so all static thread-local
 * storage. That is as large in every thread, so once one whole stack has been seen, the daemon can
 * leave it out. For the library's own use. */
#pragma once

#include "client/lib/target/process.h"

/* Call it for each hit. Only the first few of other threads than the main one cost anything. */
void stack_trim_learn(struct process *process, const struct hit_event *record);
