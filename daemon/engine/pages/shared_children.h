/* Handles children that share their parent's address space: those of vfork, and of clone with
 * CLONE_VM.
 *
 * A call that creates a process runs with every page open. If the child shares the memory and is
 * traced, it joins the pages_space, and the pages are closed again. An untraced vfork child runs
 * with the pages open, and its writes are one hit of the parent's call. */
#pragma once

#include "daemon/engine/pages/pages_space.h"

/* Call when a process has joined the space. The call that created it then releases its pages. */
void children_note_joined(struct pages_space *space, pid_t pid);
/* If the thread waits for a vfork child that has not joined the space, acquires every page for
 * it. */
void children_acquire_for_untraced(struct pages_space *space, struct pages_thread *task);

/* Use this when no thread can take an injected call. If a thread is still inside the clone or vfork
 * of a child that has left, this runs it to the end of that call and returns it. Otherwise it
 * returns NULL. */
struct pages_thread *children_finish_clone(struct pages_space *space);
