/* Sees to it that the robust mutexes of a killed thread are marked as abandoned, where closed pages
 * would keep the kernel from doing that. Other processes would wait for them for ever. */
#pragma once

#include "daemon/engine/pages/pages_space.h"

/* Whether the thread holds one on a watched page. */
bool robust_mutexes_are_watched(const struct protection_table *table,
                                const struct pages_thread *task);

/* Call whenever the stopped thread may have locked or unlocked one. If we could not mark them
 * ourselves, this keeps their pages open for as long as it holds them. It may inject calls. */
void robust_mutexes_check(struct pages_space *space, struct pages_thread *task);
/* Whether that is due since the thread, its list or the watched pages are new. */
bool robust_mutexes_need_check(const struct pages_space *space, const struct pages_thread *task);
/* Call before a step while pages are open. Other processes may have written the pages that are kept
 * open, so this takes new snapshots of those. */
void robust_mutexes_renew_snapshots(const struct pages_space *space);

/* Call while the thread is stopped to exit. It can no longer be made to open the pages. */
void robust_mutexes_abandon(const struct protection_table *table, const struct pages_thread *task);
