/* Giving a system call copies of its buffers, so that their pages stay closed while it blocks. */
#pragma once

#include "daemon/engine/pages/pages_process.h"

/* Whether the kernel would fault on the piece. */
bool piece_is_guarded(const struct page_table *table, const struct piece *piece);

/* For the call that the thread is entering. False if nothing could be changed. */
bool bounce_begin(struct guard *guard, struct ward *ward);
/* As it leaves the call: brings home what the kernel wrote, into pages that the thread then holds.
 * `touched` has the bytes of each piece that may have been. */
void bounce_copy_back(struct guard *guard, struct ward *ward, int64_t result,
                      const struct touch *touched);
void bounce_restore_arguments(const struct ward *ward);
void bounce_drop(const struct guard *guard, struct ward *ward);

/* Where a restarted call comes back with the copy as its first argument, takes that back. */
bool bounce_unwrap_restart(const struct ward *ward, struct system_call *call);
/* Has the thread, which is entering a call, make this one instead. */
void call_replace(struct guard *guard, struct ward *ward, const struct system_call *call);
/* Has the thread, which is entering a call, make it with these arguments. */
void call_redirect(struct guard *guard, struct ward *ward, const struct system_call *call);
