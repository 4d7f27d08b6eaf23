/* For the engines that trace and remember the old value. When a thread leaves its address space,
 * the kernel clears its id word (see set_tid_address) and marks the robust mutexes that it holds,
 * with no trap and no stop. If those may be a probe's bytes, its hits are uncertain until the
 * thread has left and the bytes have been compared. */
#pragma once

#include "daemon/engine/target.h"

struct probe;
struct ending_threads;

/* The caller frees the result. */
struct ending_threads *ending_threads_new(struct probe *probe);
/* This and the functions below accept NULL. */
void ending_threads_free(struct ending_threads *endings);

void ending_threads_enter_call(struct ending_threads *endings, const struct thread *thread);
/* Call when system calls have run unseen, since one may have named the bytes as an id word. */
void ending_threads_suspect_all(struct ending_threads *endings);
/* Call when the thread is about to exit. */
void ending_threads_note_exit(struct ending_threads *endings, const struct thread *thread);

/* Compares the bytes if threads have left. Returns whether it has stopped the others for that. */
bool ending_threads_settle(struct ending_threads *endings);
/* Call for each trap. Whether a thread's end may have written the bytes since the previous one. */
bool ending_threads_cast_doubt(struct ending_threads *endings);
