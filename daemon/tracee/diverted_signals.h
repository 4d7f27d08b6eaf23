/* Decides when system calls must be followed because an ignored signal could be diverted.
 *
 * The kernel queues even an ignored signal for a traced process, and wakes one thread to take it. A
 * thread that is changing its mask may take it first. The woken one then leaves its call with
 * EINTR, and stops for us only if its calls are being followed, or if BPF catches it: see
 * daemon/bpf/diverted_signals.bpf.h. A thread that we resume may take the signal too. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Call at a stop for a signal of the program's, and at a fork. */
void diversion_note_signal(struct thread *thread);
void diversion_note_fork(struct thread *parent);

/* Whether BPF would not catch a woken thread, although a signal has been diverted in this program
 * before or an ignored one may soon come. */
bool diversion_is_likely(const struct tracee *tracee);
