/* Signals that a held thread is about to get: whether they matter, and why they came. */
#pragma once

#include "client/lib/target/process.h"

/* Those that a debugger stops for. Timers and real-time signals are too frequent. */
struct seize_request signals_of_interest(void);

/* Whether it would end the process, which has no handler for it and does not ignore it. */
bool signal_is_fatal(const struct process *process, int signal);
/* In the main thread. */
bool signal_is_blocked(const struct process *process, int signal);

/* "SIGSEGV". The caller frees these. */
NEVER_NULL char *signal_name(int signal);
/* "SIGSEGV: nothing is mapped at 0x8, as when a null pointer is followed". */
NEVER_NULL char *signal_describe(struct process *process, pid_t tid, int signal);
