/* Tells whether a signal that a stopped thread is about to receive matters, and why it came. */
#pragma once

#include "client/lib/target/process.h"

/* A request to stop at the signals that a debugger cares about. Timer and real-time signals are
 * left out, since they are too frequent. */
struct seize_request signals_of_interest(void);

/* Whether the process neither catches nor ignores it, so that it would end the process. */
bool signal_is_fatal(const struct process *process, int signal);
/* Whether the main thread blocks it. */
bool signal_is_blocked(const struct process *process, int signal);

/* For example "SIGSEGV". The caller frees the result, here and below. */
NEVER_NULL char *signal_name(int signal);
/* For example "SIGSEGV: nothing is mapped at 0x8, as when a null pointer is followed". */
NEVER_NULL char *signal_describe(struct process *process, pid_t tid, int signal);
/* Why a thread that is stopped with `signal` has got it. */
struct signal_cause signal_read_cause(struct process *process, pid_t tid, int signal);
