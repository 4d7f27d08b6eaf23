/* Keeps a part from being killed by a seccomp filter of the program's own.
 *
 * Root can switch the filter off for the part. Otherwise the part has to be the same system call as
 * the program's. */
#pragma once

#include "daemon/tracee/syscall/transfer_call.h"

/* Call before choosing a part's call. Sets `thread->restart.filter`. */
void filtered_part_find_filter(struct thread *thread);
/* Makes the part a call that the filter allows. False if the stack has no room for that. */
bool filtered_part_adapt(struct thread *thread, const struct transfer *transfer,
                         struct system_call *part);

/* Call before resuming a thread that has entered a part, and when it leaves that. */
void filtered_part_begin(const struct thread *thread);
void filtered_part_end(const struct thread *thread);
