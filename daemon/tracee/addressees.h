/* Finds the addressees: the threads at which the kernel aims signals for the whole process.
 *
 * That is the main thread, and for SIGCHLD the thread whose child it is. The kernel drops an
 * ignored signal at once, unless that thread is traced. If it is, the kernel wakes it or another
 * one, and any thread that runs may take the signal first. The woken one then leaves its call with
 * EINTR, which we can undo only if we follow that call. So the addressees are traced only once no
 * other thread can run without a stop, and they are the first to be detached. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

bool thread_has_children(const struct tracee *tracee, pid_t tid);
bool thread_is_addressee(const struct tracee *tracee, pid_t tid);
/* Moves those threads from `tids` to a new array, which the caller frees. */
UT_array *addressees_take(const struct tracee *tracee, UT_array *tids);
