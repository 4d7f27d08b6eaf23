/* Marks the robust mutexes of a killed thread as abandoned, where closed pages keep the kernel from
 * doing that. Other processes would wait for them for ever. */
#pragma once

#include "daemon/engine/pages/protection.h"

/* Call while the thread is stopped to exit. It can no longer be made to open the pages. */
void robust_mutexes_abandon(const struct protection_table *table, const struct thread *thread);
