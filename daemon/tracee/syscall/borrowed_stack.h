/* Lends a call of ours some bytes below a thread's stack pointer. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Where so many bytes would go. */
uint64_t borrowed_stack_place(struct thread *thread, size_t size);
/* Writes them there, and keeps what they replace. Returns their address, or 0. */
uint64_t borrowed_stack_write(struct thread *thread, const void *bytes, size_t size);
/* Puts the replaced bytes back, if there are any. It can do so again until their size is cleared,
 * since the pages engine writes a call's results late. */
void borrowed_stack_restore(struct thread *thread);
