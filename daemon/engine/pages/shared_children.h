/* Children that run in the same address space: those of vfork, and of clone with CLONE_VM.
 *
 * The call that makes a process runs with every page open. If the child turns out to share the
 * memory and is traced, it becomes a member, and the pages are closed again. An untraced vfork
 * child runs with the pages open, and its writes are one hit of the parent's call. */
#pragma once

#include "daemon/engine/pages/pages_space.h"

/* The process has become a member, so the call that made it need hold no pages. */
void children_note_joined(struct pages_space *space, pid_t pid);
/* If the thread waits for a vfork child that is no member, has it hold every page. */
void children_acquire_for_untraced(struct pages_space *space, struct pages_thread *task);

/* For when no thread can make a call for us. If one is still in the clone or vfork of a child that
 * has gone, takes it to the end of that call and returns it. Otherwise NULL. */
struct pages_thread *children_finish_clone(struct pages_space *space);
