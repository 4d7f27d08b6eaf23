/* Waits for traced threads, and turns each wait status into a typed stop in the tracer's queue. */
#include "daemon/tracee/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/proc.h"
#include "daemon/tracee/bpf_following.h"
#include "daemon/tracee/diverted_signals.h"
#include "daemon/tracee/resume.h"
#include "daemon/tracee/sigcont_tracking.h"
#include "daemon/tracee/sigtrap_tracking.h"
#include "daemon/tracee/syscall/restart.h"
#include "daemon/tracee/syscall/short_io.h"
#include "daemon/tracee/syscall/socket_error.h"
#include "daemon/tracee/syscall/state.h"

enum { MESSAGE_CALL_ENTRY = 1, SPIN_NS = 80000, SPIN_PAUSE_MAX = 255 };

static bool is_last_thread(const struct thread *main_thread)
{
    for (const struct thread *other = main_thread->next; other; other = other->next)
        if (other->state != THREAD_GONE)
            return false;
    return true;
}

/* The last thread to end has the exit status of the process. */
static void mark_exited(struct thread *thread, int status)
{
    struct thread *first = thread->tracee->threads;

    thread_set_state(thread, THREAD_GONE);
    tracer_enqueue(thread, STOP_GONE, status);
    if (first->is_detached && first->state != THREAD_GONE && is_last_thread(first)) {
        thread_set_state(first, THREAD_GONE);
        tracer_enqueue(first, STOP_GONE, status);
    }
}

static void consume(pid_t tid, int kind)
{
    siginfo_t info;

    waitid(P_PID, tid, &info, kind | WNOHANG | __WALL);
}

static int event_message(const struct thread *thread)
{
    unsigned long message = 0;

    thread_ptrace(thread, PTRACE_GETEVENTMSG, 0, (uintptr_t)&message);
    return (int)message;
}

static struct thread *add_new_thread(struct tracee *tracee, pid_t tid)
{
    struct thread *thread = tracer_add_thread(tracee, tid);

    thread->is_new = true;
    return thread;
}

/* A new thread's first stop can be reported before the clone event of its creator. */
static struct thread *add_if_ours(struct tracer *tracer, pid_t tid)
{
    for (struct tracee *tracee = tracer->tracees; tracee; tracee = tracee->next)
        if (proc_has_thread(tracee->dir, tid))
            return add_new_thread(tracee, tid);
    return NULL;
}

/* Makes the record of a new child process, and waits until that has stopped or been killed. */
static void add_child(const struct thread *parent, pid_t pid, bool is_vfork)
{
    struct tracer *tracer = parent->tracee->tracer;
    struct system_call call = parent->call;
    const bool is_known = (call.number >= 0 && !call.is_compat) || thread_peek_call(parent, &call);
    const bool shares_memory = is_known && *call_name(parent->tracee->arch, &call)
                                   ? !call_copies_memory(parent->tracee, &call)
                                   : is_vfork;
    struct thread *child = add_new_thread(tracee_of_child(parent->tracee, pid, shares_memory), pid);
    bool stopped = false;
    int status;

    for (size_t i = utarray_len(tracer->early_children); i-- > 0;)
        if (ARRAY_DATA(pid_t, tracer->early_children)[i] == pid) {
            array_erase(tracer->early_children, i);
            stopped = true;
        }
    if (stopped || (waitpid(pid, &status, __WALL) == pid && WIFSTOPPED(status)))
        thread_set_state(child, THREAD_STOPPED);
    else
        mark_exited(child, SIGKILL);
    child->is_new = false;
}

static void classify_clone(struct thread *thread, int event)
{
    struct tracee *tracee = thread->tracee;
    const pid_t child = event_message(thread);
    AUTO_FREE char *status = xasprintf("/proc/%d/status", child);

    tracer_enqueue(thread, STOP_PAUSED, 0);
    if (tracer_find(tracee->tracer, child) || add_if_ours(tracee->tracer, child) ||
        proc_number(AT_FDCWD, status, "Tgid", -1) != child)
        return;
    diversion_note_fork(thread);
    add_child(thread, child, event == PTRACE_EVENT_VFORK);
    tracer_enqueue(thread, event == PTRACE_EVENT_VFORK ? STOP_VFORK : STOP_FORK, child);
}

/* A thread that calls exec takes over the process id. The kernel reports no exit for its old id. */
static void begin_exec(struct thread *leader)
{
    struct thread *caller = tracer_find(leader->tracee->tracer, event_message(leader));

    leader->is_detached = leader->is_new = false;
    if (caller && caller != leader)
        mark_exited(caller, 0);
    tracee_reload(leader->tracee);
    leader->restart = (struct restart){0};
    leader->call.number = -1;
    leader->in_job_stop = false;
    tracer_dequeue(leader);
    /* The exec is reported at the return of the call: until then, the registers are not final. */
    leader->in_exec = true;
    leader->stop.kind = STOP_PAUSED;
    /* Alpha reports a call's return only if it has reported its entry, so an interrupt makes sure
     * of a stop. On other CPUs the stop at the return cancels that interrupt. */
    thread_request_stop(leader);
    thread_continue(leader, PTRACE_SYSCALL);
    thread_set_state(leader, THREAD_RUNNING);
}

static bool is_main_thread_exiting_alone(const struct thread *thread)
{
    struct system_call call;

    return thread->tid == thread->tracee->pid && !is_last_thread(thread) &&
           thread_peek_call(thread, &call) && call_is(thread->tracee->arch, &call, "exit");
}

/* The thread is resumed at once, because an exec in another thread waits until it has exited.
 *
 * This is the last chance to detach from a main thread that leaves others behind. While that is
 * traced, ignored signals would wake the others, even once we have detached from those. */
static void let_exit(struct thread *thread)
{
    const struct tracee *tracee = thread->tracee;

    if (tracee->tracer->on_exiting)
        tracee->tracer->on_exiting(tracee->tracer->context, thread);
    tracer_dequeue(thread);

    const bool detaches = tracee->is_detaching || is_main_thread_exiting_alone(thread);
    thread_continue(thread, detaches ? PTRACE_DETACH : PTRACE_CONT);
    if (thread->state == THREAD_GONE && tracee->is_detaching) {
        mark_exited(thread, 0);
        return;
    }
    thread->is_detached = thread->state == THREAD_GONE;
    thread_set_state(thread, THREAD_BLOCKED);
}

static void classify_event(struct thread *thread, int event)
{
    thread->in_call = event != PTRACE_EVENT_STOP;
    switch (event) {
    case PTRACE_EVENT_STOP:
        tracer_enqueue(thread, TAKE_AS(thread->is_new, false) ? STOP_BORN : STOP_PAUSED, 0);
        if (TAKE_AS(thread->in_exec, false))
            thread->stop.kind = STOP_EXEC;
        restart_if_cut_short(thread);
        break;
    case PTRACE_EVENT_EXEC:
        begin_exec(thread);
        break;
    case PTRACE_EVENT_EXIT:
        let_exit(thread);
        break;
    case PTRACE_EVENT_VFORK_DONE:
        tracer_enqueue(thread, STOP_VFORK_DONE, 0);
        break;
    default:
        classify_clone(thread, event);
    }
}

static void classify_call(struct thread *thread, bool interrupted)
{
    thread->in_call = event_message(thread) == MESSAGE_CALL_ENTRY;
    if (thread->in_call) {
        tracer_enqueue(thread, STOP_CALL_ENTRY, 0);
        restart_after_entry(thread);
        thread->is_awaited = false;
        return;
    }
    tracer_enqueue(thread, TAKE_AS(thread->in_exec, false) ? STOP_EXEC : STOP_CALL_EXIT, 0);
    thread->was_interrupted = interrupted;
    restart_note_mask_of_call(thread);
    restart_if_cut_short(thread);
    if (thread->step.unfinished && !thread_is_in_call(thread)) {
        thread->step.unfinished = false;
        thread->stop.ends_step = true;
    }
}

/* Returns the si_code that the trap would have had, if it was ours. */
static int put_back_forced_signal(struct thread *thread)
{
    const struct tracee *tracee = thread->tracee;
    const bool is_at_breakpoint =
        breakpoints_has(tracee->breakpoints, thread_pc(thread) - tracee->arch->breakpoint_advance);

    if (!is_at_breakpoint && !tracee->has_trapping_slots)
        return thread->info.si_code;
    /* A trap's signal merges only with one in the thread's own queue. */
    sigtrap_put_back(thread, thread->info, true);
    return is_at_breakpoint ? TRAP_BRKPT : TRAP_HWBKPT;
}

static enum stop_kind classify_trap(struct thread *thread)
{
    sigtrap_correct_details(thread);

    const int code =
        sigtrap_was_forced_out(thread) ? put_back_forced_signal(thread) : thread->info.si_code;
    /* On x86, a step over a uprobe ends with a SIGTRAP that looks as if the program had sent it. */
    if (code == SI_USER && thread->hardware_steps && step_is_trap(&thread->step))
        return STOP_STEPPED;
    if (code == TRAP_HWBKPT)
        return STOP_SLOT;
    if (code == TRAP_BRKPT || code == SI_KERNEL) {
        const uint64_t address = thread_pc(thread) - thread->tracee->arch->breakpoint_advance;

        if (breakpoints_caused_trap(thread->tracee->breakpoints, address)) {
            if (address != thread_pc(thread))
                thread_set_pc(thread, address);
            return STOP_BREAKPOINT;
        }
    }
    /* A step that enters a signal handler is reported with SIGTRAP as its si_code. */
    return (code == TRAP_TRACE || code == SIGTRAP) && thread->hardware_steps ? STOP_STEPPED
                                                                             : STOP_SIGNAL;
}

static void classify_signal(struct thread *thread, int signal)
{
    enum stop_kind kind = STOP_SIGNAL;

    thread->in_call = false;
    thread->takes_signal = true;
    thread_read_signal_details(thread);
    if (signal == SIGTRAP)
        kind = classify_trap(thread);
    else if (signal_is_our_stop(&thread->info) || socket_error_takes_signal(thread, signal))
        kind = STOP_PAUSED;
    tracer_enqueue(thread, kind, signal);
    thread->was_trapped |= signal == SIGTRAP && kind != STOP_SIGNAL;
    if (kind == STOP_PAUSED)
        bpf_following_note_stop(thread);
    if (kind != STOP_SIGNAL)
        return;
    thread->signal = signal;
    if (signal == thread->injected) {
        thread->injected = 0;
        thread->stop.kind = STOP_PAUSED;
    }
    /* A signal that the program ignores would not have interrupted its call if it were untraced, so
     * that call may need repeating. A fault interrupts no call. */
    if (thread->info.si_code > 0 && (SIGNAL_BIT(signal) & FAULT_SIGNALS))
        return;
    thread->was_interrupted = true;
    diversion_note_signal(thread);
    if (thread->info.si_code != SI_TKILL)
        restart_after_shared_signal(thread->tracee);
    restart_if_cut_short(thread);
}

/* The kernel reports an interrupt, a SIGCONT or a job-control stop before any signal, so such an
 * event stop can come between a trap and its signal. The trap would then be delivered much later,
 * when nobody knows it for ours. So the thread goes on to the stop for that signal, which replaces
 * the event stop. To the rest of the worker it has not stopped yet. */
static void take_overtaken_trap(struct thread *thread, bool interrupted)
{
    if (thread->stop.kind != STOP_PAUSED || !thread_has_our_signal(thread))
        return;
    tracer_dequeue(thread);
    thread->interrupted = interrupted;
    thread_continue_in_kernel(thread);
}

/* Works out why the thread has stopped, and queues the stop.
 *
 * It returns false for a signal of the program's own. That wait status is not consumed, so that the
 * kernel still delivers the signal if we are killed. */
static bool classify_stop(struct thread *thread, int status, bool peeked)
{
    const int event = status >> STATUS_EVENT_SHIFT, signal = status & 0xff;
    const bool interrupted = TAKE_AS(thread->interrupted, false);
    const bool is_signal = !event && signal != CALL_SIGNAL;
    /* An interrupt that has met the stop at a call's entry still ends that call. */
    const bool has_woken_call = interrupted || (thread->in_call && thread->is_interrupt_due);

    thread_set_state(thread, THREAD_STOPPED);
    thread->status = status;
    thread->is_uninterruptible = false;
    if (event == PTRACE_EVENT_STOP)
        thread->in_job_stop = signal != SIGTRAP;
    /* If the thread is killed, or another one calls exec, an injection in it is over. */
    thread->is_injecting &= event != PTRACE_EVENT_EXIT && event != PTRACE_EVENT_EXEC;
    if (thread->is_injecting) {
        if (event == PTRACE_EVENT_STOP)
            sigcont_find(thread);
        return true;
    }
    const bool is_expected = thread->event_stop_ttl;
    if (is_expected && (is_signal || event == PTRACE_EVENT_STOP || (!event && !thread->in_call)))
        thread->event_stop_ttl--;
    thread->was_interrupted |= interrupted;
    thread->is_interrupt_due = interrupted && event != PTRACE_EVENT_STOP;
    thread->takes_signal = false;
    short_io_unload(thread);
    if (is_signal)
        classify_signal(thread, signal);
    if (peeked && !thread->signal)
        consume(thread->tid, WSTOPPED);
    if (event)
        classify_event(thread, event);
    else if (!is_signal)
        classify_call(thread, has_woken_call);
    sigtrap_note_stop(thread);
    sigcont_note_stop(thread, is_expected);
    thread->restart.has_stopped = true;
    thread->restart.was_asleep = false;
    thread->restart.sleep.last_run = 0;
    if (event == PTRACE_EVENT_STOP)
        take_overtaken_trap(thread, interrupted);
    return !thread->signal;
}

static int wait_status(const siginfo_t *info)
{
    if (info->si_code == CLD_EXITED)
        return W_EXITCODE(info->si_status, 0);
    return info->si_status | (info->si_code == CLD_DUMPED ? WCOREFLAG : 0);
}

/* Acts on one wait status. False if it was not consumed, so that waiting would find it again. */
static bool take(struct tracer *tracer, const siginfo_t *info, bool peeked)
{
    const pid_t tid = info->si_pid;
    const bool stopped = info->si_code == CLD_TRAPPED || info->si_code == CLD_STOPPED;
    struct thread *thread = tracer_find(tracer, tid);

    if (stopped && !thread && !(thread = add_if_ours(tracer, tid)))
        array_push(tracer->early_children, &tid);
    if (stopped && thread && (thread->state != THREAD_STOPPED || thread->status != info->si_status))
        return classify_stop(thread, info->si_status, peeked);
    if (peeked)
        consume(tid, stopped ? WSTOPPED : WEXITED);
    if (!stopped && thread)
        mark_exited(thread, wait_status(info));
    return true;
}

static bool peek(siginfo_t *info)
{
    info->si_pid = 0;
    return !waitid(P_ALL, 0, info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) && info->si_pid;
}

/* `info` has been peeked at. Once the only thread has a stop in the queue, there is no other to
 * look for: if it is killed, another SIGCHLD comes. */
static bool collect_from(struct tracer *tracer, siginfo_t *info)
{
    while (take(tracer, info, true) && !(tracer->waiting && HASH_COUNT(tracer->threads) == 1) &&
           peek(info))
        continue;
    return tracer->waiting;
}

bool tracer_collect(struct tracer *tracer)
{
    siginfo_t info;

    return peek(&info) ? collect_from(tracer, &info) : tracer->waiting != NULL;
}

void tracer_collect_all(struct tracer *tracer)
{
    for (siginfo_t info; peek(&info);)
        take(tracer, &info, true);
}

/* Polls briefly for a stop, since waking the worker on an idle CPU costs as much as all the rest of
 * a stop. Polling is useless if the thread needs our CPU, so it is tried more rarely after each
 * failure. */
static bool spin(struct tracer *tracer, siginfo_t *info)
{
    if (tracer->spins_skipped++ < tracer->spin_pause)
        return false;
    tracer->spins_skipped = 0;
    for (const uint64_t end = clock_now() + SPIN_NS; clock_now() < end;)
        if (peek(info)) {
            tracer->spin_pause = 0;
            return true;
        }
    tracer->spin_pause = MIN(2 * tracer->spin_pause + 1, SPIN_PAUSE_MAX);
    return false;
}

/* `time` is below a second. */
static bool take_sigchld(uint64_t time)
{
    sigset_t stops;

    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    return sigtimedwait(&stops, NULL, &(struct timespec){.tv_nsec = (long)time}) > 0;
}

bool tracer_collect_expected(struct tracer *tracer)
{
    siginfo_t info;

    if (!TAKE_AS(tracer->expects_stop, false))
        return false;

    bool has_stop = peek(&info) || spin(tracer, &info);
    /* It waits twice, as the first SIGCHLD may be left over from a stop that has been handled. */
    for (int i = 0; i < 2 && !has_stop && take_sigchld(MILLISECOND); i++)
        has_stop = peek(&info);
    if (has_stop)
        collect_from(tracer, &info);
    return has_stop;
}

/* `tid` is 0 for any thread. False if nothing has happened, which needs WNOHANG among the options.
 */
static bool wait_once(struct tracer *tracer, pid_t tid, int options)
{
    siginfo_t info = {0};
    const bool failed =
        waitid(tid ? P_PID : P_ALL, tid, &info, WEXITED | WSTOPPED | __WALL | options);

    if (info.si_pid)
        take(tracer, &info, false);
    else if (failed && errno == ECHILD && !tid)
        for (struct thread *thread = tracer->threads; thread; thread = thread->hh.next)
            mark_exited(thread, -1);
    return failed || info.si_pid;
}

void tracer_wait(struct tracer *tracer)
{
    if (tracer->expects_stop)
        spin(tracer, &(siginfo_t){0});
    wait_once(tracer, 0, 0);
}

/* One SIGCHLD may stand for several stops, so the event loop still has to get it. */
bool tracer_wait_at_most(struct tracer *tracer, pid_t tid, uint64_t time)
{
    bool has_stop, took_signal = false;

    while (!(has_stop = wait_once(tracer, tid, WNOHANG)) && time && take_sigchld(time))
        took_signal = true;
    if (took_signal)
        raise(SIGCHLD);
    return has_stop;
}
