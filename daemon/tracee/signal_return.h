/* Tells a system call that attaching has interrupted from a return from a signal handler. On
 * RISC-V both leave the same registers, and only the first may be repeated. */
#pragma once

#include "daemon/tracee/thread/thread.h"

/* Call for each thread once it has been attached and, if need be, stopped. */
void signal_return_rule_out(struct thread *thread);
