/* Notices when the program changes its action for SIGTRAP. */
#include "daemon/tracee/sigtrap_tracking.h"

#include "base/proc.h"
#include "daemon/tracee/syscall/state.h"

enum { STAT_IGNORED = 33, STAT_CAUGHT = 34 };

bool sigtrap_is_special(const struct thread *thread)
{
    char stat[STAT_SIZE_MAX];

    tracer_read_stat(thread->tracee->tracer, thread->tracee->dir, thread->tid, stat);
    return (stat_field(stat, STAT_IGNORED) | stat_field(stat, STAT_CAUGHT)) & SIGNAL_BIT(SIGTRAP);
}

bool sigtrap_was_set(const struct thread *thread)
{
    const struct system_call *call = &thread->call;

    return thread_is_leaving_call(thread) && (int)call->arguments[0] == SIGTRAP &&
           call->arguments[1] && strstr(call_name(thread->tracee->arch, call), "sigaction");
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
        action->is_known = action->is_special = false;
}

bool sigtrap_is_blocked_with_rest(const struct thread *thread)
{
    return !(FAULT_SIGNALS & ~(thread_signal_mask(thread) | SIGNAL_BIT(SIGTRAP)));
}

bool sigtrap_is_in_use(const struct thread *thread)
{
    return thread->tracee->sigtrap_state.is_special ||
           (thread->blocks_traps && !sigtrap_is_blocked_with_rest(thread));
}
