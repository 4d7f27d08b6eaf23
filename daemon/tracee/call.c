/* The system call that a stopped thread is entering or leaving. */
#include "daemon/tracee/call.h"

#include <linux/audit.h>

#include "daemon/tracee/tracee.h"

bool thread_is_entering_call(const struct thread *thread)
{
    return thread->state == THREAD_STOPPED && thread->status == CALL_SIGNAL && thread->in_call;
}

bool thread_is_leaving_call(const struct thread *thread)
{
    return thread->state == THREAD_STOPPED && thread->status == CALL_SIGNAL && !thread->in_call;
}

/* Alpha's kernel cannot tell. */
static bool ask_kernel(const struct thread *thread, int kind, struct __ptrace_syscall_info *info)
{
    return thread_ptrace(thread, PTRACE_GET_SYSCALL_INFO, sizeof *info, (uintptr_t)info) > 0 &&
           info->op == kind;
}

void thread_read_call(struct thread *thread, struct system_call *call)
{
    const struct arch *arch = thread->tracee->arch;
    const uint64_t word = UINT64_MAX >> (64 - 8 * arch->word_size);
    struct __ptrace_syscall_info info;

    if (ask_kernel(thread, PTRACE_SYSCALL_INFO_ENTRY, &info)) {
        *call = (struct system_call){.number = (int)info.entry.nr,
                                     .end = info.instruction_pointer,
                                     .is_foreign = !(info.arch & __AUDIT_ARCH_64BIT) !=
                                                   (arch->word_size == 4)};
        for (size_t i = 0; i < CALL_ARGUMENTS; i++)
            call->arguments[i] = info.entry.args[i] & word;
        return;
    }

    const uint64_t *values = thread_registers(thread)->value;
    *call =
        (struct system_call){.number = (int)values[arch->calls->number], .end = values[arch->pc]};
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        call->arguments[i] = values[arch->calls->arguments[i]];
}

int64_t thread_call_result(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    const struct register_flag *failure = &arch->calls->failure;
    struct __ptrace_syscall_info info;

    if (ask_kernel(thread, PTRACE_SYSCALL_INFO_EXIT, &info))
        return info.exit.is_error || arch->word_size == 8 ? info.exit.rval
                                                          : (uint32_t)info.exit.rval;

    const uint64_t *values = thread_registers(thread)->value;
    return (int64_t)(values[failure->index] & failure->mask ? -values[arch->result]
                                                            : values[arch->result]);
}

void call_load(const struct arch *arch, const struct system_call *call, struct registers *registers)
{
    registers->value[arch->pc] = call->end - arch->calls->code_size;
    registers->value[arch->calls->number] = call->number;
    for (size_t i = 0; !call->is_foreign && i < CALL_ARGUMENTS; i++)
        registers->value[arch->calls->arguments[i]] = call->arguments[i];
}

void thread_repeat_call(struct thread *thread, const struct system_call *call)
{
    struct registers registers = *thread_registers(thread);

    call_load(thread->tracee->arch, call, &registers);
    thread_put_registers(thread, &registers);
}

/* On arm64 and RISC-V the pc is back on the instruction by the time that a signal is reported. */
bool interruption_applies(const struct interruption *interruption, struct thread *thread)
{
    const uint64_t behind = interruption->error ? interruption->end - thread_pc(thread) : 1;

    return !behind || (behind == thread->tracee->arch->calls->code_size &&
                       is_restart_error(interruption->error));
}
