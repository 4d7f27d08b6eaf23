/* Finds the addressees: the threads at which the kernel aims signals for the whole process.
 *
 * That is the main thread, and for SIGCHLD the thread whose child it is. The kernel drops an
 * ignored signal at once, unless that thread is traced. If it is also stopped, the kernel wakes
 * another one, whose system call we can repeat only if we trace it. So these threads are the last
 * to be attached, and the first to be detached. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

bool thread_has_children(const struct tracee *tracee, pid_t tid);
bool thread_is_addressee(const struct tracee *tracee, pid_t tid);
/* A copy of `tids` with those threads at its end. The caller frees it. */
UT_array *addressees_put_last(const struct tracee *tracee, const UT_array *tids);
/* Whether a child of one of `tids` may send a SIGCHLD that the process ignores. */
bool tracee_may_ignore_sigchld(const struct tracee *tracee, const UT_array *tids);
