/* Has a stopped thread make system calls for us.
 *
 * Afterwards its registers and signal mask are simply written back. But the kernel keeps more state
 * for a stop, which ptrace cannot write: the call that was entered, the signal that was dequeued,
 * and what to do about an interrupted call. To restore those, we lead the thread into the same kind
 * of stop again. */
#include "daemon/tracee/inject.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "arch/syscalls.h"
#include "base/clock.h"
#include "base/proc.h"
#include "daemon/tracee/freeze.h"
#include "daemon/tracee/sigcont_tracking.h"
#include "daemon/tracee/syscall/restart.h"
#include "daemon/tracee/syscall/site.h"
#include "daemon/tracee/wait.h"

#define RUN_LIMIT (10 * SECOND)

enum { LOST_SET_MAX = 264 << 10 };

bool thread_takes_injection(const struct thread *thread)
{
    return thread->state == THREAD_STOPPED && (!thread->in_call || thread_is_entering_call(thread));
}

static void resume(struct injection *injection, int request)
{
    struct thread *thread = injection->thread;

    thread->is_injecting = true;
    thread_ptrace(thread, request, 0, TAKE_AS(injection->passed_signal, 0));
    thread_set_state(thread, THREAD_RUNNING);
}

/* False if the thread has been killed. */
static bool await_stop(struct injection *injection)
{
    struct thread *thread = injection->thread;

    while (thread->state == THREAD_RUNNING && thread->is_injecting)
        tracer_wait(thread->tracee->tracer);
    injection->has_failed =
        !TAKE_AS(thread->is_injecting, false) || thread->state != THREAD_STOPPED;
    return !injection->has_failed;
}

/* Resumes the thread until its next stop of any kind. False if it has been killed. */
static bool run(struct injection *injection, int request)
{
    if (injection->has_failed)
        return false;
    resume(injection, request);
    return await_stop(injection);
}

static bool is_event_stop(const struct thread *thread)
{
    return thread->status >> STATUS_EVENT_SHIFT;
}

/* Holds back the signal that the thread has stopped with, to be sent again after the injection.
 * Returns false if it is the SIGSTOP of run_to_signal. */
static bool withhold_signal(struct injection *injection)
{
    struct thread *thread = injection->thread;
    siginfo_t info = {0};

    if (is_event_stop(thread))
        return true;
    thread_ptrace(thread, PTRACE_GETSIGINFO, 0, (uintptr_t)&info);
    if (info.si_signo == SIGSTOP && info.si_code == SI_TKILL &&
        (info.si_pid == getpid() || !info.si_pid))
        return false;
    if (signal_is_our_stop(&info)) {
        sigcont_note_our_stop(thread);
        return true;
    }
    /* The program's own SIGSTOP has discarded every earlier SIGCONT. */
    if (info.si_signo == SIGSTOP)
        sigcont_forget_all(thread->tracee);
    /* An injected instruction has faulted, and would fault again. */
    if (info.si_code > 0 && (SIGNAL_BIT(info.si_signo) & FAULT_SIGNALS))
        injection->has_failed = true;
    /* Only the kernel can tell for certain whether a SIGCONT has cancelled a SIGSTOP, so it gets to
     * act on that at once. But a debugger decides on each signal by itself. */
    else if (info.si_signo == SIGSTOP && !thread->tracee->overrides_job_control)
        injection->passed_signal = SIGSTOP;
    else if (info.si_signo)
        injection->withheld |= SIGNAL_BIT(info.si_signo);
    return true;
}

static bool run_to_call(struct injection *injection)
{
    while (run(injection, PTRACE_SYSCALL) && injection->thread->status != CALL_SIGNAL)
        withhold_signal(injection);
    return !injection->has_failed;
}

/* Brings the thread to the place where the kernel checks for signals. It runs no instruction. */
static void run_to_pause(struct injection *injection)
{
    thread_request_stop(injection->thread);
    run(injection, PTRACE_CONT);
}

/* Brings the thread to a signal-delivery stop, by a SIGSTOP, which no mask blocks. That is sent
 * again after any other stop: a SIGCONT cancels it, and it merges with a pending SIGSTOP of the
 * program's. */
static void run_to_signal(struct injection *injection)
{
    struct thread *thread = injection->thread;

    do {
        sigcont_note_our_stop(thread);
        tgkill(thread->tracee->pid, thread->tid, SIGSTOP);
    } while (run(injection, PTRACE_CONT) && withhold_signal(injection));
}

static bool enter(struct injection *injection, const struct system_call *call)
{
    struct thread *thread = injection->thread;
    struct tracee *tracee = thread->tracee;
    const uint64_t start = call->end - tracee->arch->calls->code_size;
    const bool passes_breakpoint = breakpoints_has(tracee->breakpoints, start);
    struct registers registers = injection->registers;

    if (passes_breakpoint)
        tracee_freeze(tracee, FREEZE_CODE);
    if (injection->has_failed || thread->state != THREAD_STOPPED)
        return !(injection->has_failed = true);
    call_load(tracee->arch, call, &registers);
    thread_put_registers(thread, &registers);
    breakpoints_lift(tracee->breakpoints, start, true);
    run_to_call(injection);
    breakpoints_lift(tracee->breakpoints, start, false);
    return !injection->has_failed;
}

/* Turns the call that the thread was entering into one that does nothing, and lets that return. */
static void cancel_call(struct injection *injection)
{
    struct thread *thread = injection->thread;
    const struct arch *arch = thread->tracee->arch;
    const int number = injection->call.is_compat ? -1 : (int)syscall_number(arch, "gettid");
    struct registers registers = injection->registers;

    if (arch->calls->entered_number == REGISTER_NONE) {
        error_free(thread_write_set(thread, arch->calls->number_set, &number, sizeof number));
    } else {
        registers.value[arch->calls->entered_number] = number;
        thread_put_registers(thread, &registers);
    }
    run_to_call(injection);
}

static void save_lost_set(struct injection *injection)
{
    const unsigned type = injection->thread->tracee->arch->calls->lost_set;

    if (!type || injection->was_entering)
        return;
    injection->lost_size = LOST_SET_MAX;
    injection->lost_set = xreallocarray(NULL, 1, LOST_SET_MAX);

    AUTO(error_free)
    struct error *error =
        thread_read_set(injection->thread, type, injection->lost_set, &injection->lost_size);
    if (error)
        free(TAKE(injection->lost_set));
}

/* On Alpha the error overwrites the call's number, and an injected call would destroy the kernel's
 * copy of it. So we let the kernel restart the interrupted call first, and inject at its entry. */
static void restart_first(struct injection *injection)
{
    struct thread *thread = injection->thread;

    if (!calls_hide_number(thread->tracee->arch) || injection->signal || injection->was_entering ||
        thread->in_job_stop || !is_restart_error(-thread_call_result(thread)) ||
        !run_to_call(injection))
        return;
    injection->was_entering = thread->in_call = true;
    thread->stop.kind = STOP_CALL_ENTRY;
    restart_after_entry(thread);
}

static uint64_t scratch_of(const struct injection *injection)
{
    return injection->injector->scratch
               ?: injection->registers.value[injection->thread->tracee->arch->sp] - RED_ZONE_MAX;
}

/* Also for Alpha: if a signal handler is to run first, we decide between a restart and EINTR as the
 * kernel would. */
static void decide_restart(struct injection *injection)
{
    const struct thread *thread = injection->thread;
    const struct arch *arch = thread->tracee->arch;
    const struct memory memory = breakpoints_memory(thread->tracee->breakpoints);
    const uint64_t place = scratch_of(injection);
    struct interruption *interruption = &injection->interruption;
    uint64_t action[2]; /* the handler and the flags */

    if (!calls_hide_number(arch) || !injection->signal ||
        interruption->error != FIRST_RESTART_ERROR || !interruption->call ||
        INJECT(injection, "rt_sigaction", injection->signal, 0, place, 8) ||
        !memory_read(&memory, place, action, sizeof action))
        return;
    if (action[0] <= (uintptr_t)SIG_IGN || (action[1] & SA_RESTART))
        call_load(arch, interruption->call, &injection->registers);
    else
        injection->registers.value[arch->result] = EINTR;
    interruption->error = 0;
}

static void note_interruption(struct injection *injection, const struct interruption *interruption)
{
    struct thread *thread = injection->thread;

    injection->call_mask = injection->mask;
    if (injection->was_entering || !interruption_applies(interruption, thread))
        return;
    injection->interruption = *interruption;
    /* Once the thread is past the call's exit, its registers hold all that a restart needs. */
    if (thread_is_leaving_call(thread))
        run_to_pause(injection);
    injection->call_mask = proc_signals(thread->tracee->dir, thread->tid, "SigBlk");
}

void injection_begin(struct injection *injection, struct injector *injector, struct thread *thread,
                     const struct interruption *interruption)
{
    *injection = (struct injection){.injector = injector,
                                    .thread = thread,
                                    .was_entering = thread_is_entering_call(thread),
                                    .signal = thread->signal,
                                    .mask = thread_signal_mask(thread)};
    if (!thread_takes_injection(thread) || !injector_find_site(injector, thread->tracee)) {
        injection->thread = NULL;
        injection->has_failed = true;
        return;
    }
    restart_first(injection);
    note_interruption(injection, interruption);
    injection->registers = *thread_registers(thread);
    if (injection->signal)
        thread_ptrace(thread, PTRACE_GETSIGINFO, 0, (uintptr_t)&injection->info);
    save_lost_set(injection);
    thread_set_signal_mask(thread, UINT64_MAX);
    if (injector->suspends_seccomp)
        thread_suspend_seccomp(thread, true);
    if (injection->was_entering) {
        thread_read_call(thread, &injection->call);
        cancel_call(injection);
    }
    decide_restart(injection);
}

int64_t injection_call(struct injection *injection, const char *name,
                       const uint64_t arguments[CALL_ARGUMENTS])
{
    if (injection->has_failed)
        return -ESRCH;

    const struct arch *arch = injection->thread->tracee->arch;
    struct system_call call = {.number = syscall_number(arch, name),
                               .end = injection->injector->site + arch->calls->code_size};
    if (call.number < 0)
        return -ENOSYS;
    memcpy(call.arguments, arguments, sizeof call.arguments);
    if (!enter(injection, &call) || !run_to_call(injection))
        return -ESRCH;
    return thread_call_result(injection->thread);
}

int64_t injection_call_interrupted(struct injection *injection, const struct system_call *call)
{
    if (injection->has_failed || !enter(injection, call))
        return -ESRCH;
    thread_request_stop(injection->thread);
    if (!run_to_call(injection))
        return -ESRCH;

    const int64_t result = thread_call_result(injection->thread);
    /* Another call keeps the kernel from restarting this one. */
    INJECT(injection, "gettid", 0);
    return result;
}

static bool has_new_status(const struct thread *thread)
{
    siginfo_t info = {0};

    return waitid(P_PID, thread->tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) ||
           info.si_pid;
}

void injection_run(struct injection *injection, const struct registers *registers,
                   const int32_t *is_done)
{
    const uint64_t deadline = clock_now() + RUN_LIMIT;

    thread_put_registers(injection->thread, registers);
    while (!injection->has_failed && !__atomic_load_n(is_done, __ATOMIC_ACQUIRE) &&
           clock_now() < deadline) {
        resume(injection, PTRACE_CONT);
        while (!__atomic_load_n(is_done, __ATOMIC_ACQUIRE) && !has_new_status(injection->thread) &&
               clock_now() < deadline)
            usleep(1);
        if (!has_new_status(injection->thread))
            thread_request_stop(injection->thread);
        if (await_stop(injection))
            withhold_signal(injection);
    }
}

/* Restores the kernel's state for an interrupted call, by having the thread make a sigsuspend and
 * interrupting that. The kernel is then about to restart or fail the call, and has two masks: one
 * for delivering the signal, and one for afterwards. True if it has set those masks. */
static bool interrupt_again(struct injection *injection)
{
    struct thread *thread = injection->thread;
    const struct arch *arch = thread->tracee->arch;
    const bool has_two_masks = injection->call_mask != injection->mask;
    const uint64_t mask = has_two_masks ? injection->call_mask : UINT64_MAX;
    const uint64_t place = scratch_of(injection);
    const struct system_call call = {syscall_number(arch, "rt_sigsuspend"),
                                     {place, sizeof mask},
                                     .end = injection->interruption.end};

    /* On a CPU with a `failed_call`, the registers alone decide on a restart. */
    if (!injection->interruption.error || (arch->failed_call && !has_two_masks) ||
        !breakpoints_write(thread->tracee->breakpoints, place, (const void *)&mask, sizeof mask) ||
        !enter(injection, &call))
        return false;
    if (has_two_masks)
        thread_set_signal_mask(thread, injection->mask);
    thread_request_stop(thread);
    if (!run_to_call(injection))
        return false;

    struct registers registers = *thread_registers(thread);
    registers.value[arch->result] = injection->interruption.result;
    thread_put_registers(thread, &registers);
    return has_two_masks;
}

/* Leads the thread into the kind of stop that it was in. True if that has restored its mask. */
static bool return_to_stop(struct injection *injection)
{
    struct thread *thread = injection->thread;
    const bool has_masks = interrupt_again(injection);

    if (injection->signal) {
        run_to_signal(injection);
        thread_ptrace(thread, PTRACE_SETSIGINFO, 0, (uintptr_t)&injection->info);
    } else if (!injection->resumes_at_once || injection->interruption.error ||
               registers_await_restart(thread->tracee->arch, &injection->registers)) {
        run_to_pause(injection);
    }
    if (injection->lost_set)
        error_free(thread_write_set(thread, thread->tracee->arch->calls->lost_set,
                                    injection->lost_set, injection->lost_size));
    return has_masks;
}

void injection_end(struct injection *injection)
{
    struct thread *thread = injection->thread;
    bool has_masks = false;

    if (!thread)
        return;
    if (injection->was_entering)
        enter(injection, &injection->call);
    else
        has_masks = return_to_stop(injection);
    free(injection->lost_set);
    if (thread->state != THREAD_STOPPED)
        return;
    if (!injection->was_entering)
        thread_put_registers(thread, &injection->registers);
    if (!has_masks)
        thread_set_signal_mask(thread, injection->mask);
    if (injection->injector->suspends_seccomp)
        thread_suspend_seccomp(thread, false);
    /* A SIGCONT that came after a withheld SIGSTOP cancels it. Sending the SIGSTOP now would leave
     * the process stopped for good. */
    if ((injection->withheld & SIGNAL_BIT(SIGSTOP)) && sigcont_is_due(thread))
        injection->withheld &= ~SIGNAL_BIT(SIGSTOP);
    /* The next injection would take a SIGSTOP from tgkill for its own, and drop it. */
    for (int signal = 1; injection->withheld; signal++, injection->withheld >>= 1)
        if (injection->withheld & 1)
            syscall(SYS_rt_tgsigqueueinfo, thread->tracee->pid, thread->tid, signal,
                    &(siginfo_t){.si_signo = signal, .si_code = SI_QUEUE});
    thread->takes_signal = injection->signal;
    thread->interrupted = thread->is_interrupt_due = false;
}
