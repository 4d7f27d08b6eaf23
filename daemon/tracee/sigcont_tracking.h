/* Keeps a SIGCONT that is pending in the target from being lost.
 *
 * Hits stop their thread with SIGSTOP, and sending any stop signal makes the kernel discard every
 * pending SIGCONT of the process. So while one is pending we follow the target's system calls to
 * see whether it takes the signal, and send it again if it has vanished after a SIGSTOP of ours. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct thread;
struct tracee;

enum sigcont_state {
    SIGCONT_NONE,
    SIGCONT_PENDING,   /* it was in the kernel's queue when we last looked */
    SIGCONT_DISCARDED, /* by our SIGSTOP; it is sent again once the program could notice that */
};

/* The SIGCONT of one signal queue: that of the process, or that of a thread. */
struct sigcont {
    enum sigcont_state state;
    siginfo_t info;     /* as the real sender filled it in */
    uint64_t our_stops; /* the process's count of those, when it was last seen */
    bool is_resent;     /* the signal in the queue is our copy */
};

struct sigconts {
    struct sigcont shared;
    uint64_t our_stops;  /* how many SIGSTOPs of ours have been seen */
    bool is_active;      /* some queue's state may not be SIGCONT_NONE */
    bool is_unaccounted; /* the kernel has told us of one that we have not found anywhere yet */
    bool is_awaited;     /* the program has a handler or a signalfd for SIGCONT */
};

/* Call at each stop of the thread, once the stop has been classified. `is_expected` says that we
 * know of a reason for an event stop. */
void sigcont_note_stop(struct thread *thread, bool is_expected);
/* Looks for a SIGCONT in the queues of a stopped thread and its process, and remembers it. */
void sigcont_find(struct thread *thread);
/* Call before sending SIGSTOP to a stopped thread, and on swallowing an unclassified one. */
void sigcont_note_our_stop(struct thread *thread);

/* Call before any thread of the process is resumed. It may bring new stops to the tracer's queue.
 */
void sigcont_preserve(struct tracee *tracee);
/* Call last before detaching, with every thread stopped. */
void sigcont_hand_back(struct tracee *tracee);
