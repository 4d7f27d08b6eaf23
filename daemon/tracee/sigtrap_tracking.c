/* Notices when the program changes its action for SIGTRAP. */
#include "daemon/tracee/sigtrap_tracking.h"

#include <sys/syscall.h>

#include "base/proc.h"
#include "daemon/tracee/syscall/state.h"

enum { STAT_IGNORED = 33, STAT_CAUGHT = 34 };

bool sigtrap_is_special(const struct thread *thread)
{
    char stat[STAT_SIZE_MAX];

    tracer_read_stat(thread->tracee->tracer, thread->tracee->dir, thread->tid, stat);
    return (stat_field(stat, STAT_IGNORED) | stat_field(stat, STAT_CAUGHT)) & SIGNAL_BIT(SIGTRAP);
}

bool call_sets_sigtrap(const struct arch *arch, const struct system_call *call)
{
    return (int)call->arguments[0] == SIGTRAP && call->arguments[1] &&
           strstr(call_name(arch, call), "sigaction");
}

bool sigtrap_was_set(const struct thread *thread)
{
    return thread_is_leaving_call(thread) && call_sets_sigtrap(thread->tracee->arch, &thread->call);
}

void sigtrap_forget_action(struct tracee *tracee)
{
    tracee->sigtrap_state.is_known = tracee->sigtrap_state.is_special = false;
}

void sigtrap_note_stop(struct thread *thread)
{
    struct sigtrap_state *action = &thread->tracee->sigtrap_state;

    /* SA_RESETHAND resets the action when the signal is delivered. */
    if (action->user == thread->tid) {
        action->user = 0;
        action->is_special = action->is_special && sigtrap_is_special(thread);
    }
    if (sigtrap_was_set(thread) ||
        (thread->signal == SIGTRAP && thread->tracee->overrides_job_control))
        sigtrap_forget_action(thread->tracee);
}

static bool blocks_other_faults(uint64_t mask)
{
    return !(FAULT_SIGNALS & ~(mask | SIGNAL_BIT(SIGTRAP)));
}

bool sigtrap_is_blocked_with_rest(const struct thread *thread)
{
    return blocks_other_faults(thread_signal_mask(thread));
}

bool sigtrap_is_in_use(const struct thread *thread)
{
    if (thread->tracee->sigtrap_state.is_special)
        return true;

    const uint64_t mask = thread_signal_mask(thread);
    return blocks_other_faults(mask) != !!(mask & SIGNAL_BIT(SIGTRAP));
}

/* A signal can be pending only once, so the trap has queued none of its own. If calls were
 * skipped, the program may have unblocked the signal itself. */
bool sigtrap_was_forced_out(const struct thread *thread)
{
    return thread->blocks_traps && !thread->skips_calls && thread->info.si_code <= 0 &&
           !(thread_signal_mask(thread) & SIGNAL_BIT(SIGTRAP));
}

/* No process may send the code of kill or tgkill. */
void sigtrap_put_back(struct thread *thread, siginfo_t info, bool is_for_thread)
{
    struct tracee *tracee = thread->tracee;
    const int code = TAKE_AS(info.si_code, SI_QUEUE);

    thread_set_signal_mask(thread, thread_signal_mask(thread) | SIGNAL_BIT(SIGTRAP));
    tracee->sigtrap_state.is_resent = true;
    tracee->sigtrap_state.resent_code = code;
    if (is_for_thread)
        syscall(SYS_rt_tgsigqueueinfo, tracee->pid, thread->tid, SIGTRAP, &info);
    else
        syscall(SYS_rt_sigqueueinfo, tracee->pid, SIGTRAP, &info);
}

void sigtrap_correct_details(struct thread *thread)
{
    struct sigtrap_state *state = &thread->tracee->sigtrap_state;

    if (thread->info.si_code != SI_QUEUE || !TAKE_AS(state->is_resent, false))
        return;
    thread->info.si_code = state->resent_code;
    thread_ptrace(thread, PTRACE_SETSIGINFO, 0, (uintptr_t)&thread->info);
}
