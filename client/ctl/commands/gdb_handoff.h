/* Hands a process that was left stopped at a hit over to the user (--stop) or to gdb (--gdb). */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/error.h"

/* Tells the user how to debug the stopped process, or let it continue. */
void handoff_explain(pid_t pid, pid_t tid, bool is_our_command);

/* Fails if gdb is not in PATH. Call it at the start, so that the user does not wait for a hit in
 * vain. */
MUST_USE struct error *handoff_check_gdb(void);
/* Replaces this process with gdb, and returns only if that fails. gdb is then the parent of a
 * command that we started, so Yama allows it to attach. Unless `signal` is 0, the thread gets it
 * when gdb lets it go on. */
MUST_USE struct error *handoff_to_gdb(pid_t pid, pid_t tid, int signal,
                                      const sigset_t *signal_mask);
