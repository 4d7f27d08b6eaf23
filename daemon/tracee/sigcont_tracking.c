/* Keeps track of each SIGCONT that is pending in a traced process. */
#include "daemon/tracee/sigcont_tracking.h"

#include <assert.h>
#include <stddef.h>
#include <sys/signalfd.h>

#include "base/proc.h"
#include "daemon/tracee/syscall/state.h"

static_assert(offsetof(siginfo_t, si_code) == offsetof(struct signalfd_siginfo, ssi_code),
              "sigtimedwait and signalfd put the code in the same place");

bool is_stop_signal(int signal)
{
    return signal > 0 && signal < NSIG && (SIGNAL_BIT(signal) & STOP_SIGNALS);
}

void sigcont_expect_event_stops(const struct tracee *tracee)
{
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        thread->event_stop_ttl = EVENT_STOP_TTL;
}

/* We have seen the latest SIGCONT, so no stop that it causes is a sign of another. */
static void account_for_sigcont(struct tracee *tracee)
{
    sigcont_expect_event_stops(tracee);
    tracee->sigconts.is_unaccounted = false;
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        thread->awaits_sigcont = false;
}

static void note_pending(struct tracee *tracee, struct sigcont *sigcont, const siginfo_t *info)
{
    struct sigconts *all = &tracee->sigconts;

    if (sigcont->state != SIGCONT_PENDING) {
        account_for_sigcont(tracee);
        *sigcont = (struct sigcont){SIGCONT_PENDING, .info = *info};
        all->is_active = true;
    }
    sigcont->our_stops = all->our_stops;
}

bool sigcont_find_in_queue(struct thread *thread, enum signal_queue queue)
{
    struct tracee *tracee = thread->tracee;
    siginfo_t info;

    if (!thread_find_queued(thread, queue, SIGNAL_BIT(SIGCONT), NULL, &info))
        return false;
    note_pending(tracee, queue == QUEUE_OF_THREAD ? &thread->sigcont : &tracee->sigconts.shared,
                 &info);
    return true;
}

void sigcont_find(struct thread *thread)
{
    sigcont_find_in_queue(thread, QUEUE_OF_THREAD);
    sigcont_find_in_queue(thread, QUEUE_OF_PROCESS);
}

bool sigcont_has_state(const struct thread *thread, enum sigcont_state state)
{
    return thread->sigcont.state == state || thread->tracee->sigconts.shared.state == state;
}

bool sigcont_is_due(struct thread *thread)
{
    sigcont_find(thread);
    return sigcont_has_state(thread, SIGCONT_PENDING) ||
           sigcont_has_state(thread, SIGCONT_DISCARDED);
}

void sigcont_forget_all(struct tracee *tracee)
{
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        thread->sigcont = (struct sigcont){0};
    tracee->sigconts = (struct sigconts){.our_stops = tracee->sigconts.our_stops};
}

uint64_t signalfd_mask(const struct thread *thread, int fd)
{
    AUTO_FREE char *info = xasprintf("task/%d/fdinfo/%d", thread->tid, fd);
    AUTO_FREE char *mask = proc_field(thread->tracee->dir, info, "sigmask");

    return mask ? strtoull(mask, NULL, 16) : 0;
}

/* A real stop signal has rightly discarded every SIGCONT from before it. But we may hear of the
 * stop late, when a new SIGCONT has come already. */
static void note_real_stop(struct thread *thread)
{
    sigcont_forget_all(thread->tracee);
    thread->awaits_sigcont = !thread->tracee->overrides_job_control &&
                             (thread->in_job_stop || thread->signal == SIGSTOP);
    sigcont_find(thread);
}

/* The kernel empties a thread's own queue first. */
static struct sigcont *taken_from(struct thread *thread)
{
    return thread->sigcont.state == SIGCONT_PENDING ? &thread->sigcont
                                                    : &thread->tracee->sigconts.shared;
}

/* The thread has taken `signal`, with its details at the address `record` unless that is 0. */
static void note_taken(struct thread *thread, int signal, uint64_t record)
{
    struct tracee *tracee = thread->tracee;
    struct sigcont *sigcont = taken_from(thread);

    if (is_stop_signal(signal))
        note_real_stop(thread);
    if (signal != SIGCONT)
        return;
    if (sigcont->is_resent && record)
        breakpoints_write(tracee->breakpoints, record + offsetof(siginfo_t, si_code),
                          (const uint8_t *)&sigcont->info.si_code, sizeof sigcont->info.si_code);
    if (sigcont->state != SIGCONT_PENDING)
        account_for_sigcont(tracee);
    *sigcont = (struct sigcont){0};
}

/* sigtimedwait and a read of a signalfd take a signal without a stop for it. And raise sends one
 * that another thread's hit may discard before we see it. A call is looked at only once. */
void sigcont_note_last_call(struct thread *thread)
{
    const struct memory memory = breakpoints_memory(thread->tracee->breakpoints);
    const size_t size = sizeof(struct signalfd_siginfo);
    struct system_call call;
    int signal;

    if (thread->in_call || thread->is_call_noted || !thread_find_last_call(thread, &call))
        return;
    thread->is_call_noted = true;

    const int64_t result = thread_apparent_result(thread);
    const char *name = call_name(thread->tracee->arch, &call);
    if (!result && !strcmp(name, "tgkill") && (int)call.arguments[2] == SIGCONT &&
        (pid_t)call.arguments[1] == thread->tid && !sigcont_find_in_queue(thread, QUEUE_OF_THREAD))
        note_pending(thread->tracee, &thread->sigcont,
                     &(siginfo_t){.si_signo = SIGCONT,
                                  .si_code = SI_TKILL,
                                  .si_pid = thread->tracee->pid,
                                  .si_uid = getuid()});
    if (result > 0 && strstr(name, "rt_sigtimedwait"))
        note_taken(thread, (int)result, call.arguments[1]);
    if (result <= 0 || result % size || strcmp(name, "read") != 0 ||
        !signalfd_mask(thread, (int)call.arguments[0]))
        return;
    for (uint64_t at = call.arguments[1]; at < call.arguments[1] + result; at += size)
        if (memory_read(&memory, at, &signal, sizeof signal))
            note_taken(thread, signal, at);
}

static void note_signal_stop(struct thread *thread)
{
    thread->tracee->sigconts.our_stops += signal_is_our_stop(&thread->info);
    if (thread->signal == SIGCONT && taken_from(thread)->is_resent) {
        thread->info = taken_from(thread)->info;
        thread_ptrace(thread, PTRACE_SETSIGINFO, 0, (uintptr_t)&thread->info);
    }
    note_taken(thread, thread->signal, 0);
}

/* A SIGSTOP of ours can discard a SIGCONT before we have seen it in the queue. All that is left of
 * it then is an event stop that nobody asked for, or the end of a job-control stop. */
static void note_event_stop(struct thread *thread, bool is_expected)
{
    struct sigconts *all = &thread->tracee->sigconts;

    if (thread->in_job_stop) {
        note_real_stop(thread);
        return;
    }
    if (!is_expected || thread->awaits_sigcont) {
        if (thread->awaits_sigcont)
            account_for_sigcont(thread->tracee);
        sigcont_expect_event_stops(thread->tracee);
        all->is_active = all->is_unaccounted = true;
    }
    sigcont_note_last_call(thread);
    sigcont_find(thread);
}

void sigcont_note_stop(struct thread *thread, bool is_expected)
{
    if (thread->state != THREAD_STOPPED)
        return;
    thread->is_call_noted &= !thread->in_call;
    if (thread->takes_signal)
        note_signal_stop(thread);
    else if (thread_is_at_event_stop(thread))
        note_event_stop(thread, is_expected);
    else if (thread->tracee->sigconts.is_active)
        sigcont_note_last_call(thread);
}

void sigcont_note_our_stop(struct thread *thread)
{
    sigcont_find(thread);
    thread->tracee->sigconts.our_stops++;
}
