/* Resumes a stopped thread, and decides whether it must stop at its system calls. */
#include "daemon/tracee/resume.h"

#include "daemon/tracee/conflicts.h"
#include "daemon/tracee/sigtrap_tracking.h"
#include "daemon/tracee/syscall/filtered_part.h"
#include "daemon/tracee/syscall/restart.h"
#include "daemon/tracee/syscall/short_io.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/timeout.h"

bool thread_is_in_kernel_step(struct thread *thread)
{
    const struct register_flag *flag = &thread->tracee->arch->slots.kernel_step;

    if (!flag->mask || thread->state != THREAD_STOPPED || thread_is_in_call(thread))
        return false;
    /* A hardware step of our own leaves the same flag set. */
    if (!thread->hardware_steps && (thread_registers(thread)->value[flag->index] & flag->mask))
        thread->is_in_kernel_step = true;
    return thread->is_in_kernel_step;
}

void thread_continue(struct thread *thread, int request)
{
    enum thread_state state = THREAD_RUNNING;

    /* Resuming clears the kernel's flag, so it is recorded first. */
    thread_is_in_kernel_step(thread);
    if (request == PTRACE_DETACH)
        state = THREAD_GONE;
    else if (thread->stop.kind == STOP_VFORK)
        state = THREAD_BLOCKED;
    else if (thread->in_call && request == PTRACE_SYSCALL)
        state = THREAD_IN_CALL;
    restart_before_signal(thread);
    if (state == THREAD_IN_CALL)
        timeout_announce(thread);
    if (state == THREAD_IN_CALL && thread->restart.phase == RESTART_REST_ENTERED)
        filtered_part_begin(thread);
    /* Unless it stops on leaving the call, it may be in another one at its next stop. */
    if (!thread->in_call || request != PTRACE_SYSCALL)
        thread->call.number = -1;
    thread->is_call_noted &= request != PTRACE_CONT || thread->tracee->sigconts.is_active;
    /* The mask is known to stay as it is only while we see every system call. After a trap the
     * kernel has unblocked SIGTRAP, and what we knew before stands. */
    if (!thread->in_call && !thread->was_trapped)
        thread->blocks_traps = request == PTRACE_SYSCALL && tracee_has_traps(thread->tracee) &&
                               (thread_signal_mask(thread) & SIGNAL_BIT(SIGTRAP));
    thread->tracee->has_unfollowed_threads |= request == PTRACE_CONT;
    if (request == PTRACE_CONT)
        restart_before_unseen_calls(thread);
    thread->hardware_steps = request == PTRACE_SINGLESTEP;
    thread->in_job_stop &= !thread->tracee->overrides_job_control;
    /* A thread that has been killed refuses the detach, and then stops once more to exit: see
     * "Death under ptrace" in ptrace(2). */
    if (thread_ptrace(thread, request, 0, TAKE_AS(thread->signal, 0)) && state == THREAD_GONE) {
        state = THREAD_BLOCKED;
        thread->stop.kind = STOP_PAUSED;
    }
    thread_set_state(thread, state);
}

void thread_continue_in_kernel(struct thread *thread)
{
    thread_is_in_kernel_step(thread);
    thread->call.number = -1;
    thread_ptrace(thread, PTRACE_SYSCALL, 0, 0);
    thread_set_state(thread, THREAD_RUNNING);
}

bool thread_is_held(const struct thread *thread)
{
    return thread->in_job_stop && !thread->tracee->overrides_job_control && !thread->signal &&
           !thread->in_call;
}

/* PTRACE_LISTEN works only at an event stop. An interrupt leads from any other stop to one, which
 * tells whether job control still holds the process. */
static void return_to_job_stop(struct thread *thread)
{
    if (thread_is_at_event_stop(thread)) {
        thread_ptrace(thread, PTRACE_LISTEN, 0, 0);
        thread_set_state(thread, THREAD_LISTENING);
    } else {
        thread_interrupt(thread);
        thread_continue_in_kernel(thread);
    }
}

/* Whether the program would notice us if its next system call went unseen. */
static bool must_follow_calls(const struct thread *thread)
{
    /* Following a call that is about to restart spares it a second interrupt: a thread that is
     * known to be inside a call need not be stopped to freeze the process. */
    if (thread->was_interrupted || thread->step.unfinished || thread->restart.phase ||
        thread->restart.countdown.call_end || thread->tracee->sigconts.is_active)
        return true;
    /* What we know of the last call's parts is cleared at the next entry. */
    if (thread->restart.shows_parts || thread->restart.final_count)
        return true;
    if (thread->restart.taken_error.calls_to_follow)
        return true;
    /* On some CPUs only its entry tells a call from a handler's return to an earlier one. */
    if (thread->restart.handler_has_interrupted)
        return true;
    /* An ignored signal can interrupt any call, which is repeated exactly only if we saw it begin.
     */
    return !thread->skips_calls;
}

/* We must see a leak check coming in order to detach first. Our traps reset the action and the mask
 * for SIGTRAP, so we must see the program set them. On arm64 a call can be repeated only if we saw
 * its entry. */
bool thread_may_skip_calls(const struct thread *thread)
{
    struct tracee *tracee = thread->tracee;

    return !tracee_has_leak_checker(tracee) &&
           !(tracee_has_traps(tracee) && sigtrap_is_in_use(thread)) &&
           !kernel_forgets_call(tracee->arch);
}

void thread_resume(struct thread *thread, bool to_calls)
{
    if (thread_is_held(thread)) {
        return_to_job_stop(thread);
        return;
    }
    if (thread->in_job_stop && !thread->tracee->overrides_job_control)
        thread_interrupt(thread);
    restart_before_signal(thread);
    short_io_load(thread);
    thread->breakpoint_to_pass = 0;
    thread_continue(thread, to_calls || must_follow_calls(thread) ? PTRACE_SYSCALL : PTRACE_CONT);
}
