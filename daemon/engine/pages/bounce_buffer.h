/* Giving a system call copies of its buffers, so that their pages stay closed while it blocks. */
#pragma once

#include "daemon/engine/pages/pages_space.h"

/* Whether the kernel would fault on the piece. */
bool syscall_buffer_would_fault(const struct protection_table *table,
                                const struct syscall_buffer *buffer);

/* For the call that the thread is entering. False if nothing could be changed. */
bool bounce_begin(struct pages_space *space, struct pages_thread *task);
/* As it leaves the call: brings home what the kernel wrote, into pages that the thread then holds.
 * `touched` has the bytes of each piece that may have been. */
void bounce_copy_back(struct pages_space *space, struct pages_thread *task, int64_t result,
                      const struct touch *touched);
void bounce_restore_arguments(const struct pages_thread *task);
void bounce_drop(const struct pages_space *space, struct pages_thread *task);

/* Where a restarted call comes back with the copy as its first argument, takes that back. */
bool bounce_unwrap_restart(const struct pages_thread *task, struct system_call *call);
/* Has the thread, which is entering a call, make this one instead. */
void call_replace(struct pages_space *space, struct pages_thread *task,
                  const struct system_call *call);
/* Has the thread, which is entering a call, make it with these arguments. */
void call_redirect(struct pages_space *space, struct pages_thread *task,
                   const struct system_call *call);
