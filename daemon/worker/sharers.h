/* Finds and traces the other processes that run in an attached process's address space: vfork
 * children, and those made by clone with CLONE_VM. A software breakpoint or a protected page would
 * kill one that we do not trace. */
#pragma once

#include "daemon/worker/attachment.h"

/* Traces every such process, and offers it to the engines. `process` is traced. The error names one
 * that cannot be traced. */
MUST_USE struct error *sharers_trace(struct attachment *process);
/* Whether the kernel has attached the process to us in a fork that is yet to be handled. It is
 * taken on then, and must not be seized before. `dir` is its /proc directory. */
bool is_unannounced_child(const struct worker *worker, pid_t pid, int dir);
