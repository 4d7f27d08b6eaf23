/* Giving a system call copies of its buffers, so that their pages stay closed while it blocks. */
#pragma once

#include "daemon/engine/pages/pages_process.h"

/* Whether the kernel would fault on the piece. */
bool syscall_buffer_is_guarded(const struct protection_table *table,
                               const struct syscall_buffer *piece);

/* For the call that the thread is entering. False if nothing could be changed. */
bool bounce_begin(struct pages_process *process, struct pages_thread *ward);
/* As it leaves the call: brings home what the kernel wrote, into pages that the thread then holds.
 * `touched` has the bytes of each piece that may have been. */
void bounce_copy_back(struct pages_process *process, struct pages_thread *ward, int64_t result,
                      const struct touch *touched);
void bounce_restore_arguments(const struct pages_thread *ward);
void bounce_drop(const struct pages_process *process, struct pages_thread *ward);

/* Where a restarted call comes back with the copy as its first argument, takes that back. */
bool bounce_unwrap_restart(const struct pages_thread *ward, struct system_call *call);
/* Has the thread, which is entering a call, make this one instead. */
void call_replace(struct pages_process *process, struct pages_thread *ward,
                  const struct system_call *call);
/* Has the thread, which is entering a call, make it with these arguments. */
void call_redirect(struct pages_process *process, struct pages_thread *ward,
                   const struct system_call *call);
