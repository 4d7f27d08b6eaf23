/* Acts on what BPF has seen of a system call that made no stop: see daemon/bpf/traced_calls.bpf.h.
 *
 * ptrace stops a thread at every call or at none. With BPF, a busy thread makes no such stops, and
 * the program still cannot tell that it is traced. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Call at a stop for a SIGSTOP of ours, which BPF may have sent because of the last call. */
void bpf_following_note_stop(struct thread *thread);
