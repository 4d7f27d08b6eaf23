/* Runs the program's system calls under page protection, since the kernel cannot access a closed
 * page either. */
#pragma once

#include "daemon/engine/pages/pages_space.h"

/* Resumes a thread that is entering a system call, with the pages open or the buffers copied as the
 * call needs. `is_stepped` means that a client is stepping over the call. Returns true, also if the
 * thread has to be tried again later. */
bool call_intercept_resume(struct pages_space *space, struct pages_thread *task, bool is_stepped);
/* Reports what the call did and releases its pages, once the thread has left it or has exited in
 * it. */
void call_finish(struct pages_space *space, struct pages_thread *task);
/* Releases the pages of calls that have gone to sleep and no longer need them. */
void calls_check_asleep(struct pages_space *space);

/* Acquires every page for a thread that is inside a call, until it leaves the call. */
void call_acquire_all_pages(struct pages_space *space, struct pages_thread *task);
/* Reports what the thread's call has done so far, and releases its pages. */
void call_release_pages(struct pages_space *space, struct pages_thread *task);
/* Frees the thread's bounce buffers. If its call is to be restarted, it restarts on the program's
 * own buffers, whose pages must be open by now. */
void call_abandon(struct pages_space *space, struct pages_thread *task);

/* Reads the action for SIGSEGV again, after the program may have changed it. */
void call_note_fault_action(struct pages_space *space, struct pages_thread *task);
