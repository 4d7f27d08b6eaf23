/* Watching bytes that a stack has yet to grow over. A stack grows with no system call and no
 * signal, so there is no moment at which the new pages could be protected. It is grown beforehand.
 */
#pragma once

#include "daemon/engine/pages/protection.h"

/* Makes each stack grow past the watched pages just below it, as far as the process's own limit
 * allows. Call it before those are protected. The table then knows the new pages. */
void stacks_grow(struct protection_table *table, struct injection *injection);
