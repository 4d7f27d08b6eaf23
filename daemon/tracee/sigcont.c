/* Keeps a SIGCONT that is pending in the target from being lost to our own SIGSTOPs. */
#include "daemon/tracee/sigcont.h"

#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/proc.h"
#include "daemon/tracee/call.h"
#include "daemon/tracee/tracee.h"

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

/* The kernel tells a tracer of each SIGCONT by an event stop in every thread. One of those is
 * enough, so the rest are marked as expected. */
static void expect_notifications(const struct tracee *tracee, const struct thread *except)
{
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        thread->expects_sigcont_stop = thread != except;
}

bool sigcont_find(const struct thread *thread)
{
    struct sigcont *sigcont = &thread->tracee->sigcont;
    siginfo_t info;
    const bool is_shared = thread_find_queued(thread, QUEUE_OF_PROCESS, is_sigcont, &info);

    if (!is_shared && !thread_find_queued(thread, QUEUE_OF_THREAD, is_sigcont, &info))
        return false;
    if (sigcont->state == SIGCONT_NONE)
        expect_notifications(thread->tracee, thread);
    if (sigcont->state != SIGCONT_PENDING || !sigcont->is_resent)
        *sigcont = (struct sigcont){SIGCONT_PENDING, info, .tid = is_shared ? 0 : thread->tid};
    sigcont->saw_our_stop = false;
    return true;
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
    DIR *listing = fdopendir(openat(thread->tracee->dir, name, O_DIRECTORY | O_CLOEXEC));
    bool found = false;

    if (!listing)
        return true;
    for (const struct dirent *entry; !found && (entry = readdir(listing));)
        found = signalfd_mask(thread, (int)strtol(entry->d_name, NULL, 10)) & SIGNAL_BIT(SIGCONT);
    closedir(listing);
    return found;
}

/* The program has taken `signal`, with its details at the address `record` unless that is 0. A
 * real stop signal discards a SIGCONT rightly. */
static void note_taken(struct tracee *tracee, int signal, uint64_t record)
{
    struct sigcont *sigcont = &tracee->sigcont;

    if (signal == SIGCONT && sigcont->is_resent && record)
        breakpoints_write(tracee->breakpoints, record + offsetof(siginfo_t, si_code),
                          (const uint8_t *)&sigcont->info.si_code, sizeof sigcont->info.si_code);
    if (signal == SIGCONT || is_stop_signal(signal))
        *sigcont = (struct sigcont){0};
}

/* sigtimedwait and a read of a signalfd take a signal without a stop for it. */
static void note_signals_taken_by_call(struct thread *thread)
{
    const struct memory memory = breakpoints_memory(thread->tracee->breakpoints);
    const size_t size = sizeof(struct signalfd_siginfo);
    struct system_call call;
    int signal;

    if (thread->in_call || !thread_find_last_call(thread, &call))
        return;

    const int64_t result = thread_apparent_result(thread);
    const char *name = call_name(thread->tracee->arch, &call);
    if (result > 0 && strstr(name, "rt_sigtimedwait"))
        note_taken(thread->tracee, (int)result, call.arguments[1]);
    if (result <= 0 || result % size || strcmp(name, "read") != 0 ||
        !signalfd_mask(thread, (int)call.arguments[0]))
        return;
    for (uint64_t at = call.arguments[1]; at < call.arguments[1] + result; at += size)
        if (memory_read(&memory, at, &signal, sizeof signal))
            note_taken(thread->tracee, signal, at);
}

static void note_signal_stop(struct thread *thread)
{
    struct sigcont *sigcont = &thread->tracee->sigcont;

    sigcont->saw_our_stop |= signal_is_our_stop(&thread->info);
    if (thread->signal == SIGCONT && sigcont->is_resent) {
        thread->info = sigcont->info;
        thread_ptrace(thread, PTRACE_SETSIGINFO, 0, (uintptr_t)&thread->info);
    }
    note_taken(thread->tracee, thread->signal, 0);
}

/* A SIGSTOP of ours can discard a SIGCONT before we have seen it in the queue. All that is left of
 * it then is an event stop that nobody asked for, and its sender is unknown. */
static void note_event_stop(struct thread *thread, bool may_be_interrupt)
{
    struct sigcont *sigcont = &thread->tracee->sigcont;
    const bool is_expected = TAKE_AS(thread->expects_sigcont_stop, false) || may_be_interrupt;

    if (thread->in_job_stop) {
        *sigcont = (struct sigcont){0};
        return;
    }
    if (!is_expected)
        expect_notifications(thread->tracee, thread);
    if (!is_expected && sigcont->state == SIGCONT_NONE)
        *sigcont =
            (struct sigcont){SIGCONT_PENDING, .info = {.si_signo = SIGCONT, .si_code = SI_USER}};
    if (sigcont->state == SIGCONT_PENDING)
        note_signals_taken_by_call(thread);
    sigcont_find(thread);
}

void sigcont_note_stop(struct thread *thread, bool may_be_interrupt)
{
    if (thread->state != THREAD_STOPPED)
        return;
    if (thread->takes_signal)
        note_signal_stop(thread);
    else if (thread->status >> STATUS_EVENT_SHIFT == PTRACE_EVENT_STOP)
        note_event_stop(thread, may_be_interrupt);
    else if (thread->tracee->sigcont.state == SIGCONT_PENDING)
        note_signals_taken_by_call(thread);
}

void sigcont_note_our_stop(struct thread *thread)
{
    sigcont_find(thread);
    thread->tracee->sigcont.saw_our_stop = true;
}

/* Finds out what has become of a pending SIGCONT. If it has left the queue, only stopping every
 * thread tells whether one of them has just taken it, or has just been sent our SIGSTOP. */
static void check_pending(struct tracee *tracee)
{
    struct sigcont *sigcont = &tracee->sigcont;

    if (sigcont->state != SIGCONT_PENDING || sigcont_find(tracee->stopped))
        return;
    tracee_freeze(tracee, FREEZE_ALL);
    for (struct thread *thread = tracee->stopped; thread; thread = thread->next_stopped) {
        if (sigcont->state == SIGCONT_PENDING)
            note_signals_taken_by_call(thread);
        if (sigcont_find(thread))
            return;
        sigcont->saw_our_stop |=
            thread_find_queued(thread, QUEUE_OF_THREAD, signal_is_our_stop, &(siginfo_t){0});
    }
    if (sigcont->state != SIGCONT_PENDING || !sigcont->saw_our_stop || !tracee->stopped) {
        *sigcont = (struct sigcont){0};
        return;
    }
    sigcont->state = SIGCONT_DISCARDED;
    sigcont->is_awaited = sigcont->is_awaited ||
                          (thread_caught_signals(tracee->stopped) & SIGNAL_BIT(SIGCONT)) ||
                          has_signalfd_for_sigcont(tracee->stopped);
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

/* Sending SIGCONT discards pending stop signals in turn, so a real one that has come since wins. */
static void resend(struct tracee *tracee)
{
    struct sigcont *sigcont = &tracee->sigcont;
    siginfo_t info = sigcont->info;

    tracee_freeze(tracee, FREEZE_ALL);
    for (const struct thread *thread = tracee->stopped; thread; thread = thread->next_stopped)
        if (thread_find_queued(thread, QUEUE_OF_THREAD, is_real_stop, &(siginfo_t){0}) ||
            (!thread->next_stopped &&
             thread_find_queued(thread, QUEUE_OF_PROCESS, is_real_stop, &(siginfo_t){0})))
            *sigcont = (struct sigcont){0};
    if (sigcont->state != SIGCONT_DISCARDED)
        return;
    /* No process may send the code of kill or tgkill. It is put right when the signal is taken. */
    info.si_code = SI_QUEUE;
    if (sigcont->tid)
        syscall(SYS_rt_tgsigqueueinfo, tracee->pid, sigcont->tid, SIGCONT, &info);
    else
        syscall(SYS_rt_sigqueueinfo, tracee->pid, SIGCONT, &info);
    expect_notifications(tracee, NULL);
    sigcont->state = SIGCONT_PENDING;
    sigcont->is_resent = true;
    sigcont->saw_our_stop = false;
}

/* Each copy that we send stops every thread, and races with real stop signals. A program that
 * blocks SIGCONT and never looks for it would get one at every hit, so it gets none until then. */
void sigcont_preserve(struct tracee *tracee)
{
    if (!tracee->stopped)
        return;
    check_pending(tracee);
    if (tracee->sigcont.state != SIGCONT_DISCARDED)
        return;

    bool is_wanted = tracee->sigcont.is_awaited;
    for (const struct thread *thread = tracee->stopped; thread; thread = thread->next_stopped)
        is_wanted = is_wanted || looks_for_sigcont(thread);
    if (is_wanted)
        resend(tracee);
}

void sigcont_hand_back(struct tracee *tracee)
{
    if (tracee->stopped)
        check_pending(tracee);
    if (tracee->sigcont.state == SIGCONT_DISCARDED)
        resend(tracee);
}
