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

static bool request_until_seized(struct tracer *tracer, pid_t tid)
{
    if (sigsetjmp(escape, true))
        tracer_collect_all(tracer);
    is_waiting = true;

    const bool is_seized = !ptrace(PTRACE_SEIZE, tid, 0, TRACE_OPTIONS);
    is_waiting = false;
    return is_seized;
}

/* The worker has no other use for SIGURG. */
bool seize_request(struct tracer *tracer, pid_t tid)
{
    const struct timespec period = {.tv_nsec = PATIENCE};
    struct sigaction old_action;
    sigset_t urgent, old_mask;
    timer_t timer;

    if (timer_create(CLOCK_MONOTONIC,
                     &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG},
                     &timer))
        return request_until_seized(tracer, tid);
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART},
              &old_action);
    sigprocmask(SIG_UNBLOCK, &urgent, &old_mask);
    timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);

    const bool is_seized = request_until_seized(tracer, tid);
    timer_delete(timer);
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
    sigaction(SIGURG, &old_action, NULL);
    return is_seized;
}
