/* Makes it possible to watch bytes that a stack has yet to grow over. A stack grows without a
 * system call or a signal, so the new pages could not be protected in time. debugd therefore grows
 * it beforehand. */
#pragma once

#include "daemon/engine/pages/protection.h"

/* Makes each stack grow past the watched pages just below it, as far as the process's own limit
 * allows. Call it before those are protected. The table then knows the new pages. `floor` is the
 * end of our guard below the main stack, or 0. */
void stacks_grow(struct protection_table *table, struct injection *injection, uint64_t floor);
