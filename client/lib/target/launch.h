/* Forks and execs a command under the daemon's tracer. For the library's own use: front ends call
 * process_launch, which also waits for the stop at the exec. */
#pragma once

#include "client/lib/target/process.h"

/* Returns once the exec has succeeded, with `is_launching` still set. On failure no child is left.
 */
MUST_USE struct error *launch_exec(struct session *session, const struct launch *launch,
                                   struct process **process);

/* Kills and reaps the child, and takes it out of the session if it is still there. */
void launch_abort(struct session *session, pid_t child);
