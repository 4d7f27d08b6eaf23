/* Sends a SIGCONT again that our own SIGSTOP has discarded. */
#include "daemon/tracee/sigcont_resend.h"

#include <dirent.h>
#include <sys/syscall.h>

#include "daemon/tracee/freeze.h"
#include "daemon/tracee/resume.h"
#include "daemon/tracee/sigcont_tracking.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/wait.h"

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

static bool is_real_stop(const siginfo_t *info)
{
    return !signal_is_our_stop(info);
}

static bool has_real_stop(const struct thread *thread, enum signal_queue queue)
{
    return thread_find_queued(thread, queue, STOP_SIGNALS, is_real_stop, NULL);
}

/* Whether every pending SIGCONT is known to be in its queue still. */
static bool are_all_queued(struct tracee *tracee)
{
    const struct sigconts *all = &tracee->sigconts;

    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        if (thread->sigcont.state == SIGCONT_PENDING &&
            (thread->state == THREAD_STOPPED ? !sigcont_find_in_queue(thread, QUEUE_OF_THREAD)
                                             : thread->sigcont.our_stops != all->our_stops))
            return false;
    return !all->is_unaccounted && (all->shared.state != SIGCONT_PENDING ||
                                    sigcont_find_in_queue(tracee->stopped, QUEUE_OF_PROCESS));
}

/* Decides what has become of a SIGCONT that may have left its queue. */
static void settle(struct thread *thread, enum signal_queue queue, struct sigcont *sigcont)
{
    struct sigconts *all = &thread->tracee->sigconts;

    if (sigcont->state != SIGCONT_PENDING || sigcont_find_in_queue(thread, queue))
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
        sigcont_note_last_call(thread);
        sigcont_find(thread);
        all->our_stops += thread_has_our_stop(thread);
    }
    /* Its sender is unknown. Any SIGSTOP of ours may have been the one that discarded it. */
    if (TAKE_AS(all->is_unaccounted, false) && all->shared.state == SIGCONT_NONE)
        all->shared =
            (struct sigcont){SIGCONT_PENDING, .info = {.si_signo = SIGCONT, .si_code = SI_USER}};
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

static bool is_being_stopped(const struct tracee *tracee)
{
    for (const struct thread *thread = tracee->stopped; thread; thread = thread->next_stopped)
        if (thread->awaits_sigcont ||
            (thread->signal != SIGSTOP && is_stop_signal(thread->signal)) ||
            has_real_stop(thread, QUEUE_OF_THREAD))
            return true;
    return tracee->stopped && has_real_stop(tracee->stopped, QUEUE_OF_PROCESS);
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
    sigcont_expect_event_stops(tracee);
    sigcont->state = SIGCONT_PENDING;
    sigcont->is_resent = true;
    sigcont->our_stops = tracee->sigconts.our_stops;
}

/* Sending SIGCONT discards pending stop signals in turn, so a real one that has come since wins. */
static void resend_all(struct tracee *tracee)
{
    settle_all(tracee);
    if (is_being_stopped(tracee))
        sigcont_forget_all(tracee);
    resend(tracee, 0, &tracee->sigconts.shared);
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        resend(tracee, thread->tid, &thread->sigcont);
}

/* Each copy that we send stops every thread, and races with real stop signals. A program that
 * blocks SIGCONT and never looks for it would get one at every hit, so it gets none until then. */
static bool is_missed(const struct tracee *tracee)
{
    for (const struct thread *thread = tracee->threads; thread; thread = thread->next)
        if (sigcont_has_state(thread, SIGCONT_DISCARDED) &&
            (tracee->sigconts.is_awaited ||
             (thread->state == THREAD_STOPPED && looks_for_sigcont(thread))))
            return true;
    return false;
}

/* Whether resuming it would deliver a signal at once. */
static bool is_about_to_take(const struct thread *thread)
{
    return thread->state == THREAD_STOPPED && !thread->waiting && !thread->in_call &&
           !thread->signal && !thread->breakpoint_to_pass && !thread->in_job_stop &&
           sigcont_has_state(thread, SIGCONT_PENDING) &&
           !(thread_signal_mask(thread) & SIGNAL_BIT(SIGCONT));
}

/* A handler must run before the call that unblocks its signal returns. So the thread takes the
 * signal while no other can have a hit. */
static void deliver(struct thread *thread)
{
    resend_all(thread->tracee);
    if (!is_about_to_take(thread))
        return;
    thread_continue(thread, PTRACE_SYSCALL);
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
        sigcont_forget_all(tracee);
}

void sigcont_hand_back(struct tracee *tracee)
{
    if (tracee->sigconts.is_active)
        resend_all(tracee);
}
