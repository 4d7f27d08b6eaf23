/* Keeps a SIGCONT that is pending in the target from being lost.
 *
 * Hits stop their thread with SIGSTOP, and sending any stop signal makes the kernel discard a
 * pending SIGCONT. So while one is pending we follow the target's system calls to see whether it
 * takes the signal, and send the signal again if it has vanished after a SIGSTOP of ours. */
#pragma once

#include "daemon/tracee/thread.h"

enum sigcont_state {
    SIGCONT_NONE,
    SIGCONT_PENDING,   /* it was in the kernel's queue when we last looked, or has just been sent */
    SIGCONT_DISCARDED, /* by our SIGSTOP; it is sent again once the program could notice that */
};

struct sigcont {
    enum sigcont_state state;
    siginfo_t info;    /* as the real sender filled it in */
    pid_t tid;         /* the thread that it was sent to, or 0 for the process */
    bool saw_our_stop; /* since it was last seen in the queue */
    bool is_awaited;   /* the program has a handler or a signalfd for it */
    bool is_resent;    /* the signal in the queue is our copy */
};

/* Call at each stop of the thread, once the stop has been classified. `may_be_interrupt` says that
 * an event stop may be one that we asked for. */
void sigcont_note_stop(struct thread *thread, bool may_be_interrupt);
/* Looks for a SIGCONT in the queues of a stopped thread and its process, and remembers it. */
bool sigcont_find(const struct thread *thread);
/* Call before sending SIGSTOP to a stopped thread, or on swallowing a hit's SIGSTOP unclassified.
 */
void sigcont_note_our_stop(struct thread *thread);

/* Call before any thread of the process is resumed. It may stop the other threads, whose stops then
 * wait in the tracer's queue. */
void sigcont_preserve(struct tracee *tracee);
/* Call last before detaching, with every thread stopped. */
void sigcont_hand_back(struct tracee *tracee);
