/* Things that a program cannot do while we trace it: get a tracer of its own, as LeakSanitizer does
 * to stop the threads, and gain privileges from a set-uid file. We detach to let it do them. */
#pragma once

#include "daemon/tracee/thread/thread.h"

/* Whether the program is built with LeakSanitizer, so that its system calls must be followed to see
 * the leak check coming. The answer is kept until the next exec. */
bool tracee_has_leak_checker(struct tracee *tracee);

/* For a thread that is entering a system call: the process of ours that the call is about to give
 * another tracer, or NULL. */
struct tracee *thread_is_about_to_trace(const struct thread *thread);

/* For a thread that has just returned from exec: whether the kernel has withheld the privileges of
 * a set-uid or set-gid file, or a file's capabilities, because of us. */
bool exec_lost_privileges(const struct thread *thread);
/* Sets the registers of such a thread so that it makes the same exec again when we detach. Returns
 * false, and changes nothing, if the file can no longer be found by its name. */
bool exec_repeat(struct thread *thread);
