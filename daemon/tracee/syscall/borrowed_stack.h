/* Lends a call of ours some bytes below a thread's stack pointer. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Where so many bytes would go, below any that are borrowed already. */
uint64_t borrowed_stack_place(struct thread *thread, size_t size);
/* Writes them there, and keeps what they replace. Returns their address, or 0. */
uint64_t borrowed_stack_write(struct thread *thread, const void *bytes, size_t size);
/* The same for words of the target's, which must fit in BORROWED_STACK_MAX. */
uint64_t borrowed_stack_write_words(struct thread *thread, const uint64_t *words, size_t count);
/* Puts the replaced bytes back, if there are any. It can do so again until their size is cleared,
 * since the pages engine writes a call's results late. */
void borrowed_stack_restore(struct thread *thread);
