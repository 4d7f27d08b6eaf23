/* Marks the robust mutexes of a killed thread as abandoned, where closed pages keep the kernel from
 * doing that. Other processes would wait for them for ever. */
#pragma once

#include "daemon/engine/pages/pages_space.h"

/* The kernel tells us a thread's list only if the program has our word size. Otherwise the stopped
 * thread has to ask for it, once shared pages are watched. */
bool robust_mutexes_need_list(const struct pages_space *space, const struct pages_thread *task);
void robust_mutexes_find_list(struct pages_space *space, struct pages_thread *task);

/* Call while the thread is stopped to exit. It can no longer be made to open the pages. */
void robust_mutexes_abandon(const struct protection_table *table, const struct pages_thread *task);
