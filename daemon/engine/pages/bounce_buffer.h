/* Bounce buffers: a system call that may block works on copies of its buffers, so that the watched
 * pages can stay closed while other threads run. */
#pragma once

#include "daemon/engine/pages/pages_space.h"

/* Whether the kernel would fault on a closed page when it accesses the buffer. */
bool syscall_buffer_would_fault(const struct protection_table *table,
                                const struct syscall_buffer *buffer);

/* Copies the buffers of the call that the thread is entering, and points its arguments at the
 * copies. Returns false, with nothing changed, if that cannot be done. */
bool bounce_begin(struct pages_space *space, struct pages_thread *task);
/* Call as the thread leaves the call. Copies what the kernel wrote to the program's own buffers,
 * and acquires their pages for the thread. `touched` has, for each buffer, the bytes that the
 * kernel may have written. */
void bounce_copy_back(struct pages_space *space, struct pages_thread *task, int64_t result,
                      const struct touch *touched);
/* Puts the program's own arguments back in the thread's registers. */
void bounce_restore_arguments(const struct pages_thread *task);
/* Returns the address of the copy of the buffer that an argument points to, or 0 if it has none. */
uint64_t bounce_copy_of_argument(const struct pages_thread *task, size_t argument);
/* Frees the copies, if there are any. */
void bounce_drop(const struct pages_space *space, struct pages_thread *task);

/* On some CPUs the kernel restarts a call with its saved first argument, which then points to a
 * copy. If so, this puts the program's own argument back in `call` and returns true. */
bool bounce_unwrap_restart(const struct pages_thread *task, struct system_call *call);
/* Makes a thread that is entering a system call make this call instead. */
void call_replace(struct pages_space *space, struct pages_thread *task,
                  const struct system_call *call);
/* The same for a call that differs only in its arguments, which is usually cheaper. */
void call_redirect(struct pages_space *space, struct pages_thread *task,
                   const struct system_call *call);
