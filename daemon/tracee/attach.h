/* Attaches to the threads of a process with ptrace. */
#pragma once

#include "daemon/tracee/freeze.h"

/* Traces every thread of the process, and leaves them stopped as `how` says, which is not
 * FREEZE_BUSY: a sleeping thread's call can be followed only after a stop. `dir` is its /proc
 * directory, which is copied. The tracer owns the result. A failure leaves the process running. */
MUST_USE struct error *tracee_seize(struct tracer *tracer, pid_t pid, int dir, enum freeze how,
                                    struct tracee **tracee);

/* For a process that is not traced: attaches to it, stops one thread at a time, calls `visit` for
 * it, and detaches from it. If an ignored SIGCHLD could wake the others meanwhile, it stops them
 * all. A thread that another worker still traces, to complete its write, is added to `unavailable`
 * instead. */
MUST_USE struct error *tracee_visit_threads(struct tracer *tracer, pid_t pid, int dir,
                                            const UT_array *tids, UT_array *unavailable,
                                            void (*visit)(struct thread *thread, void *context),
                                            void *context);
