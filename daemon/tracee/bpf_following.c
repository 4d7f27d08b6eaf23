/* Acts on what BPF has seen of a system call that made no stop. */
#include "daemon/tracee/bpf_following.h"

#include <errno.h>

#include "daemon/tracee/sigtrap_tracking.h"
#include "daemon/tracee/syscall/state.h"

void bpf_following_note_stop(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    struct system_call call;

    if (thread->tracee->bpf_following != FOLLOWING_GRANTED || !thread_recall_call(thread, &call))
        return;
    if (call_sets_sigtrap(arch, &call))
        sigtrap_forget_action(thread->tracee);

    /* This may have failed only because we are the tracer. Like a clone that the signal has put
     * off, it is made again, and then stops at its entry. */
    const bool has_failed_to_trace =
        call_is(arch, &call, "ptrace") && thread_apparent_result(thread) == -EPERM;
    thread->was_interrupted |= has_failed_to_trace || thread_is_in_call(thread);
    if (has_failed_to_trace)
        thread_repeat_call(thread, &call);
}
