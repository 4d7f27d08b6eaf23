/* Watches each thread's copy of a thread-local.
 *
 * Any thread can write a copy through a pointer. So while the slots suffice, each copy is watched
 * in every thread. Beyond that a copy is confined: it is watched only in the thread that owns it.
 */
#pragma once

#include "daemon/worker/watchpoint.h"

/* Arms the copies that exist. */
MUST_USE struct error *thread_copies_arm(struct watchpoint *watch);

/* These follow the life of a thread. Call the second while it still has its memory. */
void thread_copies_add(struct attachment *process, struct thread *thread);
void thread_copies_retire(const struct attachment *process, pid_t tid);
void thread_copies_remove(struct attachment *process, pid_t tid);

/* Whether confining the probe would free a slot in other threads. */
bool thread_copy_can_be_confined(const struct probe *probe);
/* Confines one such probe. False if there is none. */
bool thread_copies_free_a_slot(struct attachment *process);
