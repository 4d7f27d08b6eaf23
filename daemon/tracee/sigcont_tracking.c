/* Keeps a SIGCONT that is pending in the target from being lost to our own SIGSTOPs. */
#include "daemon/tracee/sigcont_tracking.h"

#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/proc.h"
#include "daemon/tracee/call.h"
#include "daemon/tracee/thread/tracee.h"

#define STOP_SIGNALS                                                                               \
    (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

static_assert(offsetof(siginfo_t, si_code) == offsetof(struct signalfd_siginfo, ssi_code),
              "sigtimedwait and signalfd put the code in the same place");

static bool is_stop_signal(int signal)
{
    return signal > 0 && signal < NSIG && (SIGNAL_BIT(signal) & STOP_SIGNALS);
}

static bool is_sigcont(const siginfo_t *info)
{
    return info->si_signo == SIGCONT;
}

static bool is_real_stop(const siginfo_t *info)
{
    return is_stop_signal(info->si_signo) && !signal_is_our_stop(info);
}

/* The kernel tells a tracer of each SIGCONT by an event stop in every thread. */
static void expect_event_stops(const struct tracee *tracee)
{
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        thread->event_stop_ttl = EVENT_STOP_TTL;
}

static void note_pending(struct tracee *tracee, struct sigcont *sigcont, const siginfo_t *info)
{
    struct sigconts *all = &tracee->sigconts;

    if (sigcont->state != SIGCONT_PENDING) {
        expect_event_stops(tracee);
        *sigcont = (struct sigcont){SIGCONT_PENDING, .info = *info};
        all->is_active = true;
        all->is_unaccounted = false;
    }
    sigcont->our_stops = all->our_stops;
}

static bool find_in_queue(struct thread *thread, enum signal_queue queue)
{
    struct tracee *tracee = thread->tracee;
    siginfo_t info;

    if (!thread_find_queued(thread, queue, is_sigcont, &info))
        return false;
    note_pending(tracee, queue == QUEUE_OF_THREAD ? &thread->sigcont : &tracee->sigconts.shared,
                 &info);
    return true;
}

void sigcont_find(struct thread *thread)
{
    find_in_queue(thread, QUEUE_OF_THREAD);
    find_in_queue(thread, QUEUE_OF_PROCESS);
}

static void forget_all(struct tracee *tracee)
{
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        thread->sigcont = (struct sigcont){0};
    tracee->sigconts = (struct sigconts){.our_stops = tracee->sigconts.our_stops};
}

/* The mask of signals that the descriptor reads, or 0 if it is no signalfd. */
static uint64_t signalfd_mask(const struct thread *thread, int fd)
{
    AUTO_FREE char *info = xasprintf("task/%d/fdinfo/%d", thread->tid, fd);
    AUTO_FREE char *mask = proc_field(thread->tracee->dir, info, "sigmask");

    return mask ? strtoull(mask, NULL, 16) : 0;
}

static bool has_signalfd_for_sigcont(const struct thread *thread)
{
    AUTO_FREE char *name = xasprintf("task/%d/fdinfo", thread->tid);
    AUTO_FREE struct dirent **entries = NULL;
    const int count = scandirat(thread->tracee->dir, name, &entries, NULL, NULL);
    bool found = count < 0;

    for (int i = 0; i < count; i++) {
        AUTO_FREE const struct dirent *entry = entries[i];

        found = found ||
                (signalfd_mask(thread, (int)strtol(entry->d_name, NULL, 10)) & SIGNAL_BIT(SIGCONT));
    }
    return found;
}

/* The kernel empties a thread's own queue first. */
static struct sigcont *taken_from(struct thread *thread)
{
    return thread->sigcont.state == SIGCONT_PENDING ? &thread->sigcont
                                                    : &thread->tracee->sigconts.shared;
}

/* The thread has taken `signal`, with its details at the address `record` unless that is 0. A real
 * stop signal discards a SIGCONT rightly. */
static void note_taken(struct thread *thread, int signal, uint64_t record)
{
    struct tracee *tracee = thread->tracee;
    struct sigcont *sigcont = taken_from(thread);

    if (is_stop_signal(signal))
        forget_all(tracee);
    if (signal != SIGCONT)
        return;
    if (sigcont->is_resent && record)
        breakpoints_write(tracee->breakpoints, record + offsetof(siginfo_t, si_code),
                          (const uint8_t *)&sigcont->info.si_code, sizeof sigcont->info.si_code);
    *sigcont = (struct sigcont){0};
    tracee->sigconts.is_unaccounted = false;
}

/* sigtimedwait and a read of a signalfd take a signal without a stop for it. And raise sends one
 * that another thread's hit may discard before we see it. A call is looked at only once. */
static void note_last_call(struct thread *thread)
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
        (pid_t)call.arguments[1] == thread->tid && !find_in_queue(thread, QUEUE_OF_THREAD))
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
 * it then is an event stop that nobody asked for. */
static void note_event_stop(struct thread *thread, bool is_expected)
{
    struct sigconts *all = &thread->tracee->sigconts;

    if (thread->in_job_stop) {
        forget_all(thread->tracee);
        return;
    }
    if (!is_expected) {
        expect_event_stops(thread->tracee);
        all->is_active = all->is_unaccounted = true;
        all->shared.our_stops = all->shared.state ? all->shared.our_stops : all->our_stops;
    }
    note_last_call(thread);
    sigcont_find(thread);
}

void sigcont_note_stop(struct thread *thread, bool is_expected)
{
    if (thread->state != THREAD_STOPPED)
        return;
    thread->is_call_noted &= !thread->in_call;
    if (thread->takes_signal)
        note_signal_stop(thread);
    else if (thread->status >> STATUS_EVENT_SHIFT == PTRACE_EVENT_STOP)
        note_event_stop(thread, is_expected);
    else if (thread->tracee->sigconts.is_active)
        note_last_call(thread);
}

void sigcont_note_our_stop(struct thread *thread)
{
    sigcont_find(thread);
    thread->tracee->sigconts.our_stops++;
}

/* Whether every pending SIGCONT is known to be in its queue still. */
static bool are_all_queued(struct tracee *tracee)
{
    const struct sigconts *all = &tracee->sigconts;

    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        if (thread->sigcont.state == SIGCONT_PENDING &&
            (thread->state == THREAD_STOPPED ? !find_in_queue(thread, QUEUE_OF_THREAD)
                                             : thread->sigcont.our_stops != all->our_stops))
            return false;
    return !all->is_unaccounted && (all->shared.state != SIGCONT_PENDING ||
                                    find_in_queue(tracee->stopped, QUEUE_OF_PROCESS));
}

/* Decides what has become of a SIGCONT that may have left its queue. */
static void settle(struct thread *thread, enum signal_queue queue, struct sigcont *sigcont)
{
    struct sigconts *all = &thread->tracee->sigconts;

    if (sigcont->state != SIGCONT_PENDING || find_in_queue(thread, queue))
        return;
    /* io_uring or readv may have taken that of the process unseen. A thread's own is not taken in
     * such ways, and another thread's SIGCONT may have cancelled our SIGSTOP before we counted it.
     */
    if (queue == QUEUE_OF_PROCESS && sigcont->our_stops == all->our_stops) {
        *sigcont = (struct sigcont){0};
        return;
    }
    sigcont->state = SIGCONT_DISCARDED;
    all->is_awaited = all->is_awaited || (thread_caught_signals(thread) & SIGNAL_BIT(SIGCONT)) ||
                      has_signalfd_for_sigcont(thread);
}

/* Only stopping every thread tells whether one has just taken the signal, or has just had a hit. */
static void settle_all(struct tracee *tracee)
{
    struct sigconts *all = &tracee->sigconts;

    tracee_freeze(tracee, FREEZE_ALL);
    for (struct thread *thread = tracee->stopped; thread; thread = thread->next_stopped) {
        note_last_call(thread);
        sigcont_find(thread);
        all->our_stops +=
            thread_find_queued(thread, QUEUE_OF_THREAD, signal_is_our_stop, &(siginfo_t){0});
    }
    /* Its sender is unknown. */
    if (TAKE_AS(all->is_unaccounted, false) && all->shared.state == SIGCONT_NONE)
        all->shared =
            (struct sigcont){SIGCONT_PENDING, .info = {.si_signo = SIGCONT, .si_code = SI_USER},
                             .our_stops = all->shared.our_stops};
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        if (thread->state == THREAD_STOPPED)
            settle(thread, QUEUE_OF_THREAD, &thread->sigcont);
    if (tracee->stopped)
        settle(tracee->stopped, QUEUE_OF_PROCESS, &all->shared);
}

/* Whether the thread could tell that a SIGCONT is missing, though it has no handler or signalfd. */
static bool looks_for_sigcont(const struct thread *thread)
{
    static const char *const calls[] = {"sigpending", "sigaction", "signalfd"};
    const struct tracee *tracee = thread->tracee;
    const char *name = thread->in_call ? call_name(tracee->arch, &thread->call) : "";

    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (strstr(name, calls[i]))
            return true;
    if (strstr(name, "rt_sigtimedwait"))
        return tracee_read_word(tracee, thread->call.arguments[0], 0) & SIGNAL_BIT(SIGCONT);
    return !(thread_signal_mask(thread) & SIGNAL_BIT(SIGCONT));
}

static bool has_real_stop_queued(const struct tracee *tracee)
{
    siginfo_t info;

    for (const struct thread *thread = tracee->stopped; thread; thread = thread->next_stopped)
        if (thread_find_queued(thread, QUEUE_OF_THREAD, is_real_stop, &info))
            return true;
    return tracee->stopped &&
           thread_find_queued(tracee->stopped, QUEUE_OF_PROCESS, is_real_stop, &info);
}

/* `tid` is 0 for the process. No process may send the code of kill or tgkill, so that is put right
 * when the signal is taken. */
static void resend(const struct tracee *tracee, pid_t tid, struct sigcont *sigcont)
{
    siginfo_t info = sigcont->info;

    if (sigcont->state != SIGCONT_DISCARDED)
        return;
    info.si_code = SI_QUEUE;
    if (tid)
        syscall(SYS_rt_tgsigqueueinfo, tracee->pid, tid, SIGCONT, &info);
    else
        syscall(SYS_rt_sigqueueinfo, tracee->pid, SIGCONT, &info);
    expect_event_stops(tracee);
    sigcont->state = SIGCONT_PENDING;
    sigcont->is_resent = true;
    sigcont->our_stops = tracee->sigconts.our_stops;
}

/* Sending SIGCONT discards pending stop signals in turn, so a real one that has come since wins. */
static void resend_all(struct tracee *tracee)
{
    settle_all(tracee);
    if (has_real_stop_queued(tracee))
        forget_all(tracee);
    resend(tracee, 0, &tracee->sigconts.shared);
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        resend(tracee, thread->tid, &thread->sigcont);
}

static bool has_sigcont(const struct thread *thread, enum sigcont_state state)
{
    return thread->sigcont.state == state || thread->tracee->sigconts.shared.state == state;
}

/* Each copy that we send stops every thread, and races with real stop signals. A program that
 * blocks SIGCONT and never looks for it would get one at every hit, so it gets none until then. */
static bool is_missed(const struct tracee *tracee)
{
    for (const struct thread *thread = tracee->threads; thread; thread = thread->next)
        if (has_sigcont(thread, SIGCONT_DISCARDED) &&
            (tracee->sigconts.is_awaited ||
             (thread->state == THREAD_STOPPED && looks_for_sigcont(thread))))
            return true;
    return false;
}

/* Whether resuming it would deliver a signal at once. */
static bool is_about_to_take(const struct thread *thread)
{
    return thread->state == THREAD_STOPPED && !thread->waiting && !thread->in_call &&
           !thread->signal && !thread->steps_over && !thread->in_job_stop &&
           has_sigcont(thread, SIGCONT_PENDING) &&
           !(thread_signal_mask(thread) & SIGNAL_BIT(SIGCONT));
}

/* A handler must run before the call that unblocks its signal returns. So the thread takes the
 * signal while no other can have a hit. */
static void deliver(struct thread *thread)
{
    resend_all(thread->tracee);
    if (!is_about_to_take(thread))
        return;
    thread_go(thread, PTRACE_SYSCALL);
    while (thread->state == THREAD_RUNNING)
        tracer_wait(thread->tracee->tracer);
}

void sigcont_preserve(struct tracee *tracee)
{
    if (!tracee->sigconts.is_active || !tracee->stopped)
        return;
    if (!are_all_queued(tracee))
        settle_all(tracee);
    if (is_missed(tracee))
        resend_all(tracee);

    bool is_left = tracee->sigconts.shared.state;
    for (struct thread *thread = tracee->threads; thread; thread = thread->next) {
        if (tracee->threads->next && is_about_to_take(thread))
            deliver(thread);
        is_left |= thread->sigcont.state;
    }
    if (!is_left && !tracee->tracer->waiting)
        forget_all(tracee);
}

void sigcont_hand_back(struct tracee *tracee)
{
    if (tracee->sigconts.is_active)
        resend_all(tracee);
}
