/* Passing on a process that was left stopped at a hit: to the user, or to gdb. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/error.h"

void handoff_explain(pid_t pid, pid_t tid, bool is_our_command);

/* So that a missing gdb is known before the hit. */
MUST_USE struct error *handoff_check_gdb(void);
/* Becomes gdb, and returns only if that fails. As the parent of a command that we started, gdb may
 * trace it even under Yama. */
MUST_USE struct error *handoff_to_gdb(pid_t pid, pid_t tid, const sigset_t *signal_mask);
