/* Makes the request PTRACE_SEIZE in a way that cannot deadlock with an exec.
 *
 * The request waits until an exec in the process is over. But an exec kills the other threads, and
 * waits until we have reaped those that we trace already. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Interrupts a request that waits, so that we can reap those threads. */
struct seize_timer {
    bool is_running;
    timer_t id;
    struct sigaction old_action;
    sigset_t old_mask;
};

void seize_timer_start(struct seize_timer *timer);
void seize_timer_stop(const struct seize_timer *timer);

/* Call while the timer runs. False if the request fails. That includes a second try for a thread
 * which the first has seized. */
bool seize_request(struct tracer *tracer, pid_t tid);
