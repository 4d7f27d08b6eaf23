/* Passes a signal on to the thread that would have run its handler in an untraced process. */
#include "daemon/tracee/signal_forwarding.h"

#include "base/proc.h"
#include "daemon/tracee/addressees.h"
#include "daemon/tracee/freeze.h"
#include "daemon/tracee/sigcont_tracking.h"
#include "daemon/tracee/syscall/restart.h"
#include "daemon/tracee/syscall/state.h"

/* The kernel sends these to one thread, with the code of kill. */
#define RAISED_BY_CALLS (SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ))
/* A terminal and alarm send these to the main thread. The kernel's other signals are for a thread
 * that a program has named, or for the one that is running. */
#define SENT_TO_MAIN_THREAD                                                                        \
    (SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGALRM) |         \
     SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGWINCH))

static bool is_own_id(const struct tracee *tracee, pid_t pid)
{
    pid_t ids[PID_LEVELS];
    const size_t levels = proc_namespace_ids(tracee->dir, "status", "NStgid", ids);

    return levels && ids[levels - 1] == pid;
}

/* pthread_sigqueue has the same code as sigqueue. */
static bool is_for_main_thread(const struct thread *thread)
{
    switch (thread->info.si_code) {
    case SI_USER:
        return !(SIGNAL_BIT(thread->signal) & RAISED_BY_CALLS);
    case SI_KERNEL:
        return SIGNAL_BIT(thread->signal) & SENT_TO_MAIN_THREAD;
    case SI_QUEUE:
        return !is_own_id(thread->tracee, thread->info.si_pid);
    default:
        return false;
    }
}

/* Of several threads that have children, any could expect the signal. */
static struct thread *find_parent(const struct thread *thread)
{
    struct thread *parent = thread->tracee->threads;

    if (thread_has_children(thread->tracee, thread->tid))
        return NULL;
    while (parent && !thread_has_children(thread->tracee, parent->tid))
        parent = parent->next;
    return parent;
}

/* Sending SIGCONT again would undo a stop that has come since. */
struct thread *signal_find_addressee(const struct thread *thread)
{
    const struct tracee *tracee = thread->tracee;
    const int signal = thread->signal, code = thread->info.si_code;

    if (thread->stop.kind != STOP_SIGNAL || !signal || !tracee->threads->next ||
        (SIGNAL_BIT(signal) & FAULT_SIGNALS) || signal == SIGCONT)
        return NULL;

    const bool is_from_child = signal == SIGCHLD && code >= CLD_EXITED && code <= CLD_CONTINUED;
    if ((!is_from_child && (thread->tid == tracee->pid || !is_for_main_thread(thread))) ||
        !(thread_caught_signals(thread) & SIGNAL_BIT(signal)))
        return NULL;
    return is_from_child ? find_parent(thread) : tracer_find(tracee->tracer, tracee->pid);
}

/* A signal in a thread's own queue would be stuck there if the thread went on to block it, as it
 * may on entering a handler too. And sigtimedwait takes a signal without the stop at which we put
 * its details right. */
static bool may_block_or_take(const struct thread *thread)
{
    static const char *const names[] = {"sigprocmask", "sigreturn", "sigtimedwait", "exit", "exec"};
    const char *name = call_name(thread->tracee->arch, &thread->call);

    for (size_t i = 0; thread->in_call && i < COUNT_OF(names); i++)
        if (strstr(name, names[i]))
            return true;
    return thread->signal && (thread_caught_signals(thread) & SIGNAL_BIT(thread->signal));
}

static bool has_unblocked(const struct thread *thread, int signal)
{
    const uint64_t blocked = proc_signals(thread->tracee->dir, thread->tid, "SigBlk");

    return SIGNAL_BIT(signal) & (~blocked | thread->restart.unblocked_by_call);
}

static bool would_discard_sigcont(const struct thread *thread, int signal)
{
    const int dir = thread->tracee->dir;

    return is_stop_signal(signal) &&
           (SIGNAL_BIT(SIGCONT) &
            (proc_signals(dir, thread->tid, "SigPnd") | proc_signals(dir, thread->tid, "ShdPnd")));
}

static bool can_take(const struct thread *thread, int signal)
{
    return (thread->state == THREAD_STOPPED || thread->state == THREAD_IN_CALL) &&
           !thread->in_job_stop && !may_block_or_take(thread) && has_unblocked(thread, signal) &&
           !would_discard_sigcont(thread, signal);
}

void signal_forward(struct thread *thread, struct thread *addressee)
{
    const int signal = thread->signal;

    /* Programs often block a signal in all threads but one, which must not cost them a freeze. */
    if (addressee->state == THREAD_RUNNING && has_unblocked(addressee, signal))
        tracee_freeze(thread->tracee, FREEZE_CODE);
    if (thread->state != THREAD_STOPPED || thread->waiting || !can_take(addressee, signal) ||
        !thread_send_with_details(addressee, thread->info))
        return;
    thread->signal = 0;
    thread->stop.kind = STOP_PAUSED;
    restart_if_cut_short(thread);
}
