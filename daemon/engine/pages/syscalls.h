/* Seeing system calls through, though the kernel cannot touch a closed page either. */
#pragma once

#include "daemon/engine/pages/pages_space.h"

/* For a thread that is about to go on into a call. With `is_stepped` that is a client's step. False
 * if it can just be resumed. */
bool call_intercept_resume(struct pages_space *space, struct pages_thread *task, bool is_stepped);
/* Reports what the call did, once the thread has left it or has ended in it. */
void call_finish(struct pages_space *space, struct pages_thread *task);
/* Closes the pages of calls that have gone to sleep, and no longer need them. */
void calls_check_asleep(struct pages_space *space);

/* Has a thread that is in a call hold every page, until it leaves the call. */
void call_acquire_all_pages(struct pages_space *space, struct pages_thread *task);
/* Reports what the thread's call has done so far, and lets its pages be closed. */
void call_release_pages(struct pages_space *space, struct pages_thread *task);
/* Has an interrupted call start again without our copies of its buffers. */
void call_abandon(struct pages_space *space, struct pages_thread *task);

void call_note_fault_action(struct pages_space *space, struct pages_thread *task);
