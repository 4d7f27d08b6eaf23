/* Goes back to following the system calls of a thread that was busy and has fallen asleep. */
#include "daemon/tracee/idle_threads.h"

#include "base/proc.h"
#include "daemon/tracee/syscall/received_message.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/timeout.h"

/* With many threads the looks get rarer, so that they take no more than this part of the time. */
enum { TIME_SHARE_DIVISOR = 100 };

/* Other calls are left alone. Either the kernel restarts them exactly, or our interrupt would do as
 * much harm as the signal that may never come: on Alpha the count of a half-done transfer replaces
 * the call's number. */
static bool gains_by_being_followed(const struct thread *thread, const struct system_call *call)
{
    const struct tracee *tracee = thread->tracee;
    const char *name = call_name(tracee->arch, call);

    if (strstr(name, "epoll_") || strstr(name, "sigtimedwait") || strstr(name, "sem"))
        return true;
    return !calls_hide_number(tracee->arch) &&
           (call_has_timeout(thread, call) || message_control_of(tracee, call).size);
}

static bool is_idle(struct thread *thread)
{
    struct system_call call;
    const long wait = thread_peek_call(thread, &call) && gains_by_being_followed(thread, &call)
                          ? proc_identify_wait(thread->tracee->dir, thread->tid, 'S')
                          : NOT_WAITING;

    return TAKE_AS(thread->last_seen_wait, wait) == wait && wait != NOT_WAITING;
}

uint64_t idle_threads_interrupt(const struct tracer *tracer)
{
    const uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    bool needs_another_look = false;

    for (struct thread *thread = tracer->threads; thread; thread = thread->hh.next) {
        if (!thread->skips_calls || thread->tracee->bpf_following == FOLLOWING_GRANTED ||
            thread->state != THREAD_RUNNING || thread->interrupted)
            continue;
        if (is_idle(thread))
            thread_interrupt(thread);
        else
            needs_another_look = true;
    }

    const uint64_t cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    return needs_another_look ? MAX(IDLE_LOOK_INTERVAL, TIME_SHARE_DIVISOR * cost) : 0;
}
