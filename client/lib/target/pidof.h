/* Searches /proc for processes: by name, and by their relation to those of the session. */
#pragma once

#include "client/lib/target/process.h"

/* `text` is a pid, or a name that exactly one process has. */
MUST_USE struct error *process_find(const char *text, pid_t *pid);

/* A living copy that fork has made of the process, or 0. The process itself may have ended. */
pid_t process_find_copy(const struct process *process);

struct child {
    pid_t pid;
    bool runs_same_program; /* as its parent */
};

/* Of struct child: the children of the session's processes that are not in it themselves. */
NEVER_NULL UT_array *session_list_children(const struct session *session);
