/* Keeps track of each SIGCONT that is pending in a traced process.
 *
 * Hits stop their thread with SIGSTOP, and sending any stop signal makes the kernel discard every
 * pending SIGCONT of the process. So while one is pending we follow the program's system calls to
 * see whether it takes the signal. If it vanishes otherwise, sigcont_resend.c sends it again. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

#define STOP_SIGNALS                                                                               \
    (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

/* Call at each stop of the thread, once the stop has been classified. `is_expected` says that we
 * know of a reason for an event stop. */
void sigcont_note_stop(struct thread *thread, bool is_expected);
/* Call before sending SIGSTOP to a stopped thread, and on swallowing an unclassified one. */
void sigcont_note_our_stop(struct thread *thread);
/* Notes a SIGCONT that the stopped thread's last system call has taken or sent. */
void sigcont_note_last_call(struct thread *thread);

/* Looks for a SIGCONT in one queue of a stopped thread, and remembers it if it is there. */
bool sigcont_find_in_queue(struct thread *thread, enum signal_queue queue);
/* The same for both the thread's queue and its process's. */
void sigcont_find(struct thread *thread);
/* Whether the SIGCONT of either queue is in that state. */
bool sigcont_has_state(const struct thread *thread, enum sigcont_state state);
/* Whether the stopped thread has a SIGCONT yet to get: from a queue, or from us. */
bool sigcont_is_due(struct thread *thread);

/* Call when a SIGCONT has been sent. The kernel then makes an event stop in every thread. */
void sigcont_expect_event_stops(const struct tracee *tracee);
/* Call when no SIGCONT is pending any more, or a real stop signal has discarded them all. */
void sigcont_forget_all(struct tracee *tracee);

/* Whether sending this signal discards a pending SIGCONT. */
bool is_stop_signal(int signal);
/* The mask of signals that the thread's descriptor reads, or 0 if it is no signalfd. */
uint64_t signalfd_mask(const struct thread *thread, int fd);
