/* Makes the request PTRACE_SEIZE in a way that cannot deadlock with an exec. */
#include "daemon/tracee/seize_request.h"

#include <setjmp.h>

#include "base/clock.h"
#include "daemon/tracee/wait.h"

#define PATIENCE (10 * MILLISECOND)

static sigjmp_buf escape;
static volatile sig_atomic_t is_waiting;

/* The kernel restarts the request after any handler that returns. */
static void on_timer(UNUSED int signal)
{
    if (TAKE_AS(is_waiting, false))
        siglongjmp(escape, 1);
}

/* The worker has no other use for SIGURG. */
void seize_timer_start(struct seize_timer *timer)
{
    const struct timespec period = {.tv_nsec = PATIENCE};
    sigset_t urgent;

    timer->is_running = !timer_create(
        CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG},
        &timer->id);
    if (!timer->is_running)
        return;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART},
              &timer->old_action);
    sigprocmask(SIG_UNBLOCK, &urgent, &timer->old_mask);
    timer_settime(timer->id, 0, &(struct itimerspec){period, period}, NULL);
}

void seize_timer_stop(const struct seize_timer *timer)
{
    if (!timer->is_running)
        return;
    timer_delete(timer->id);
    sigprocmask(SIG_SETMASK, &timer->old_mask, NULL);
    sigaction(SIGURG, &timer->old_action, NULL);
}

bool seize_request(struct tracer *tracer, pid_t tid)
{
    if (sigsetjmp(escape, true))
        tracer_collect_all(tracer);
    is_waiting = true;

    const bool is_seized = !ptrace(PTRACE_SEIZE, tid, 0, TRACE_OPTIONS);
    is_waiting = false;
    return is_seized;
}
