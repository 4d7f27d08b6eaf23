/* Making way for other threads on our CPU, without giving up any of our share of it. */
#pragma once

#include <stdbool.h>

/* A thread that wakes on a busy CPU waits for the rest of the running one's slice, which is some
 * milliseconds, unless its own slice is shorter. This asks for the longest, or for the usual one
 * again. Children inherit it. It does nothing before Linux 6.12. */
void sched_slice_set_long(bool is_long);
