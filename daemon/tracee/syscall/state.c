/* Reads and changes the system call that a stopped thread is entering or leaving. */
#include "daemon/tracee/syscall/state.h"

#include <elf.h>
#include <errno.h>
#include <linux/audit.h>
#include <linux/net.h>
#include <sched.h>

#include "arch/syscalls.h"
#include "base/proc.h"
#include "daemon/tracee/syscall/received_message.h"
#include "daemon/tracee/syscall/sleep_time.h"
#include "daemon/tracee/syscall/timeout.h"

bool call_is_exec(const struct arch *arch, const struct system_call *call)
{
    return call_is(arch, call, "execve") || call_is(arch, call, "execveat");
}

bool call_is(const struct arch *arch, const struct system_call *call, const char *name)
{
    return !call->is_compat && !strcmp(arch->syscall_name(call->number) ?: "", name);
}

bool thread_is_entering_call(const struct thread *thread)
{
    return thread->state == THREAD_STOPPED && thread->status == CALL_SIGNAL && thread->in_call;
}

bool thread_is_leaving_call(const struct thread *thread)
{
    return thread->state == THREAD_STOPPED && thread->status == CALL_SIGNAL && !thread->in_call;
}

bool thread_has_left_call(const struct thread *thread)
{
    return thread_is_leaving_call(thread) || (thread->state == THREAD_STOPPED && !thread->in_call &&
                                              thread->stop.kind == STOP_CALL_EXIT);
}

const char *call_name(const struct arch *arch, const struct system_call *call)
{
    return (call->number < 0 || call->is_compat ? NULL : arch->syscall_name(call->number)) ?: "";
}

const char *call_unwrap(const struct tracee *tracee, const struct system_call *call,
                        uint64_t arguments[CALL_ARGUMENTS])
{
    static const char *const socket_calls[] = {
        [SYS_ACCEPT] = "accept",     [SYS_ACCEPT4] = "accept4", [SYS_SEND] = "send",
        [SYS_RECV] = "recv",         [SYS_SENDTO] = "sendto",   [SYS_RECVFROM] = "recvfrom",
        [SYS_SENDMSG] = "sendmsg",   [SYS_RECVMSG] = "recvmsg", [SYS_RECVMMSG] = "recvmmsg",
        [SYS_SENDMMSG] = "sendmmsg", [SYS_CONNECT] = "connect"};
    const char *name = call_name(tracee->arch, call);

    memcpy(arguments, call->arguments, sizeof call->arguments);
    if (strcmp(name, "socketcall") != 0 || call->arguments[0] >= COUNT_OF(socket_calls))
        return name;
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        arguments[i] = tracee_read_word(tracee, call->arguments[1], i);
    return socket_calls[call->arguments[0]] ?: name;
}

size_t red_zone_size(const struct arch *arch)
{
    if (arch->elf_machine == EM_PPC64)
        return RED_ZONE_MAX;
    return arch->elf_machine == EM_X86_64 ? USUAL_RED_ZONE : 0;
}

bool call_copies_memory(const struct tracee *tracee, const struct system_call *call)
{
    const char *name = call_name(tracee->arch, call);

    if (!strcmp(name, "clone3"))
        return !(tracee_read_word(tracee, call->arguments[0], 0) & CLONE_VM);
    return !strcmp(name, "fork") || (!strcmp(name, "clone") && !(call->arguments[0] & CLONE_VM));
}

/* False on Alpha, whose kernel lacks PTRACE_GET_SYSCALL_INFO. */
static bool ask_kernel(const struct thread *thread, int kind, struct __ptrace_syscall_info *info)
{
    return thread_ptrace(thread, PTRACE_GET_SYSCALL_INFO, sizeof *info, (uintptr_t)info) > 0 &&
           info->op == kind;
}

static void read_from_registers(struct thread *thread, struct system_call *call)
{
    const struct arch *arch = thread->tracee->arch;
    const uint64_t *values = thread_registers(thread)->value;

    *call =
        (struct system_call){.number = (int)values[arch->calls->number], .end = values[arch->pc]};
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        call->arguments[i] = values[arch->calls->arguments[i]];
}

void thread_read_call(struct thread *thread, struct system_call *call)
{
    const struct arch *arch = thread->tracee->arch;
    const uint64_t word = UINT64_MAX >> (64 - 8 * arch->word_size);
    struct __ptrace_syscall_info info;

    if (ask_kernel(thread, PTRACE_SYSCALL_INFO_ENTRY, &info)) {
        *call = (struct system_call){.number = (int)info.entry.nr,
                                     .end = info.instruction_pointer,
                                     .is_compat = !(info.arch & __AUDIT_ARCH_64BIT) !=
                                                  (arch->word_size == 4)};
        for (size_t i = 0; i < CALL_ARGUMENTS; i++)
            call->arguments[i] = info.entry.args[i] & word;
    } else {
        read_from_registers(thread, call);
    }
}

int64_t thread_call_result(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    struct __ptrace_syscall_info info;
    /* Where the registers tell it exactly, they have been read already. */
    const bool is_in_registers = arch->failed_call && arch->word_size == 8 &&
                                 thread->call.number >= 0 && !thread->call.is_compat;

    if (!is_in_registers && ask_kernel(thread, PTRACE_SYSCALL_INFO_EXIT, &info))
        return info.exit.is_error || arch->word_size == 8 ? info.exit.rval
                                                          : (uint32_t)info.exit.rval;
    return thread_apparent_result(thread);
}

static bool is_call_at(const struct thread *thread, uint64_t address)
{
    const struct call_convention *calls = thread->tracee->arch->calls;
    const struct memory memory = breakpoints_memory(thread->tracee->breakpoints);
    uint8_t code[sizeof calls->code];

    return memory_read(&memory, address, code, calls->code_size) &&
           !memcmp(code, calls->code, calls->code_size);
}

bool thread_is_at_call(struct thread *thread)
{
    return is_call_at(thread, thread_pc(thread));
}

bool thread_is_past_call(struct thread *thread)
{
    return is_call_at(thread, thread_pc(thread) - thread->tracee->arch->calls->code_size);
}

int64_t thread_apparent_result(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    const struct register_flag *failure = &arch->calls->failure;
    const struct registers *registers = thread_registers(thread);
    const uint64_t value = registers->value[arch->result];
    int error;

    if (arch->failed_call)
        return arch->failed_call(registers, &error) >= 0 ? -error : (int64_t)value;
    return (int64_t)(registers->value[failure->index] & failure->mask ? -value : value);
}

long thread_apparent_number(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    const struct call_convention *calls = arch->calls;
    const int index =
        calls->entered_number == REGISTER_NONE ? calls->number : calls->entered_number;

    return calls_hide_number(arch) ? -1 : (int)thread_registers(thread)->value[index];
}

bool thread_peek_call(const struct thread *thread, struct system_call *call)
{
    struct blocked_thread blocked;
    const bool is_blocked = proc_blocked_thread(thread->tracee->dir, thread->tid, &blocked);

    *call = (struct system_call){.number = blocked.syscall};
    if (!is_blocked || call->number < 0)
        return false;
    memcpy(call->arguments, blocked.arguments, sizeof blocked.arguments);
    call->end = blocked.pc;
    return true;
}

static bool recall_first_argument(const struct thread *thread, struct system_call *call)
{
    struct system_call kept = thread->restart.slept_in;

    if (kernel_forgets_call(thread->tracee->arch) ? !thread->restart.was_asleep
                                                  : !thread_peek_call(thread, &kept))
        return false;
    call->arguments[0] = kept.arguments[0];
    return kept.number == call->number && kept.end == call->end &&
           (!kernel_forgets_call(thread->tracee->arch) ||
            !memcmp(kept.arguments, call->arguments, sizeof kept.arguments));
}

bool thread_recall_call(struct thread *thread, struct system_call *call)
{
    const struct arch *arch = thread->tracee->arch;
    const struct register_flag *is_over = &arch->calls->is_over;

    if ((thread_registers(thread)->value[is_over->index] & is_over->mask) ||
        (!arch->failed_call && !thread_is_past_call(thread)))
        return false;
    read_from_registers(thread, call);
    call->number = thread_apparent_number(thread);
    if (call->number < 0)
        return calls_hide_number(arch);
    return !calls_hide_first_argument(arch) || recall_first_argument(thread, call);
}

bool thread_find_last_call(struct thread *thread, struct system_call *call)
{
    *call = thread->call;
    return (thread_is_leaving_call(thread) && call->number >= 0) ||
           thread_recall_call(thread, call);
}

void thread_replace_failure(struct thread *thread, int64_t result)
{
    const struct arch *arch = thread->tracee->arch;
    const struct register_flag *failure = &arch->calls->failure;
    struct registers registers = *thread_registers(thread);
    uint64_t *value = &registers.value[arch->result];

    /* A positive error means that a flag marks the failure. ppc64 has both conventions: `sc` sets a
     * flag, and `scv` returns a negative number. */
    const bool is_flagged = *value <= MAX_ERRNO;
    if (is_flagged && result < 0)
        result = -result;
    else if (is_flagged)
        registers.value[failure->index] &= ~(uint64_t)failure->mask;
    *value = arch->word_size == 4 ? (uint32_t)result : (uint64_t)result;
    thread_put_registers(thread, &registers);
}

bool registers_await_restart(const struct arch *arch, const struct registers *registers)
{
    int error;

    return arch->failed_call && arch->failed_call(registers, &error) >= 0 &&
           is_restart_error(error);
}

bool thread_is_in_call(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;

    if (thread->in_call || thread_has_bytes_left(thread))
        return true;
    if (arch->failed_call)
        return registers_await_restart(arch, thread_registers(thread));
    /* At a stop after the call's exit, arm64 and RISC-V have already moved the pc back to restart
     * it. */
    return (calls_hide_number(arch) || thread_is_leaving_call(thread)) &&
           is_restart_error(-thread_apparent_result(thread)) && thread_is_past_call(thread);
}

void call_load(const struct arch *arch, const struct system_call *call, struct registers *registers)
{
    registers->value[arch->pc] = call->end - arch->calls->code_size;
    registers->value[arch->calls->number] = call->number;
    for (size_t i = 0; !call->is_compat && i < CALL_ARGUMENTS; i++)
        registers->value[arch->calls->arguments[i]] = call->arguments[i];
}

void thread_repeat_call(struct thread *thread, const struct system_call *call)
{
    struct registers registers = *thread_registers(thread);

    call_load(thread->tracee->arch, call, &registers);
    thread_put_registers(thread, &registers);
}

/* By the time that a signal is reported, arm64 and RISC-V have moved the pc back onto the call. */
bool interruption_applies(const struct interruption *interruption, struct thread *thread)
{
    const uint64_t behind = interruption->error ? interruption->end - thread_pc(thread) : 1;

    return !behind || (behind == thread->tracee->arch->calls->code_size &&
                       is_restart_error(interruption->error));
}

void thread_note_sleeping_call(struct thread *thread)
{
    const struct tracee *tracee = thread->tracee;
    struct restart *restart = &thread->restart;

    if (thread->state != THREAD_RUNNING)
        return;

    const bool needs_call = kernel_forgets_call(tracee->arch) || tracee->has_unfollowed_threads;
    const bool has_call = needs_call && thread_peek_call(thread, &restart->slept_in);
    if (has_call && !restart->control.size)
        restart->control = message_control_of(tracee, &restart->slept_in);
    if (has_call && call_has_timeout(thread, &restart->slept_in))
        sleep_time_note(thread);
    if (!tracee->arch->failed_call)
        restart->was_asleep = kernel_forgets_call(tracee->arch)
                                  ? has_call
                                  : proc_stat(tracee->dir, thread->tid, STAT_STATE) == 'S';
}

void thread_interrupt(struct thread *thread)
{
    thread_note_sleeping_call(thread);
    thread->interrupted = true;
    thread_request_stop(thread);
}

bool thread_was_woken(const struct thread *thread)
{
    const uint64_t unblocked = ~thread_signal_mask(thread);

    return thread->was_interrupted ||
           thread_find_queued(thread, QUEUE_OF_THREAD, unblocked, NULL, NULL) ||
           thread_find_queued(thread, QUEUE_OF_PROCESS, unblocked, NULL, NULL);
}

bool thread_may_have_been_woken(const struct thread *thread)
{
    return thread->restart.shared_signals != thread->tracee->diversion.shared_signals ||
           thread_was_woken(thread);
}

/* The registers are checked, because a debugger may have changed them. */
bool thread_has_bytes_left(struct thread *thread)
{
    const struct restart *restart = &thread->restart;

    return restart->phase == RESTART_REST_DUE && thread_pc(thread) == restart->call.end &&
           thread_apparent_result(thread) == (int64_t)restart->count;
}
