/* Searches /proc for processes: by name, and by their relation to those of the session. */
#pragma once

#include "client/lib/target/process.h"

/* `text` is a pid, or the name of exactly one process. */
MUST_USE struct error *process_find(const char *text, pid_t *pid);

/* Returns a live process that was forked from this one and has not called exec, or 0. This one may
 * have ended. */
pid_t process_find_copy(const struct process *process);

struct child {
    pid_t pid;
    bool runs_same_program; /* as its parent, in an address space of its own */
};

/* Returns an array of struct child, which the caller frees: the children of the session's processes
 * that are not in the session themselves. */
NEVER_NULL UT_array *session_list_children(const struct session *session);
