/* Attaches to the threads of a process with ptrace. */
#pragma once

#include "daemon/tracee/freeze.h"

/* Traces every thread of the process, and leaves them stopped as `how` says, which is not
 * FREEZE_BUSY: a sleeping thread's call can be followed only after a stop. `dir` is its /proc
 * directory, which is copied. The tracer owns the result. A failure leaves the process running. */
MUST_USE struct error *tracee_seize(struct tracer *tracer, pid_t pid, int dir, enum freeze how,
                                    struct tracee **tracee);

/* The parts of that, for visit.h. Threads in `left_out` stay untraced. One that another worker
 * still traces, to complete its write, is added to it; if it is NULL, that is an error. */

/* Makes a record with no threads. If we are still detaching from the process, it returns that one.
 */
struct tracee *tracee_for(struct tracer *tracer, pid_t pid, int dir);
/* The ids of the threads that are yet to be seized. The caller frees them. */
UT_array *tracee_list_untraced(const struct tracee *tracee, const UT_array *left_out);
/* Traces these threads, and leaves them running. */
MUST_USE struct error *tracee_seize_listed(struct tracee *tracee, const UT_array *tids,
                                           UT_array *left_out);
/* Traces all the other threads, and stops every thread as `how` says. If those are likely to be
 * just these `addressees`, that spares a slow listing; otherwise pass NULL. */
MUST_USE struct error *tracee_seize_rest(struct tracee *tracee, enum freeze how,
                                         const UT_array *addressees, UT_array *left_out);
