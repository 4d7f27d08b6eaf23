/* Lets other threads preempt ours at once, without giving up any of our share of the CPU. */
#pragma once

#include <stdbool.h>

/* A thread that wakes on a busy CPU waits some milliseconds for the running thread's time slice to
 * end, unless its own slice is shorter. This gives the calling thread the longest slice, or the
 * default one again. Children inherit the setting. It does nothing before Linux 6.12. */
void sched_slice_set_long(bool is_long);
