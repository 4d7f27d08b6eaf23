/* System calls that a stop has cut short. */
#include <errno.h>

#include "base/proc.h"
#include "daemon/tracee/tracee.h"

static long failed_call(struct thread *thread, int *error)
{
    const struct arch *arch = thread->tracee->arch;

    return arch->failed_call ? arch->failed_call(thread_registers(thread), error) : -1;
}

bool registers_await_restart(const struct arch *arch, const struct registers *registers)
{
    int error;

    return arch->failed_call && arch->failed_call(registers, &error) >= 0 &&
           is_restart_error(error);
}

bool thread_is_in_call(struct thread *thread)
{
    return thread->in_call ||
           registers_await_restart(thread->tracee->arch, thread_registers(thread));
}

/* These have done nothing when they fail with EINTR: signal(7), "Interruption of system calls and
 * library functions by stop signals". */
static bool is_safe_to_repeat(const struct arch *arch, long number)
{
    static const char *const prefixes[] = {
        "epoll_", "rt_sigtimedwait", "semop", "semtimedop", "io_getevents", "io_uring_enter",
        "read",   "write",           "recv",  "send",       "accept",       "connect",
    };
    const char *name = number < 0 ? NULL : arch->syscall_name(number);

    for (size_t i = 0; name && i < COUNT_OF(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

/* Where the result replaces the first argument, and the kernel keeps no copy for a tracer, that has
 * to be read beforehand. The file is "NUMBER ARGUMENT... SP PC" while the thread sleeps in a call.
 */
static void note_blocked_call(struct thread *thread)
{
    AUTO_FREE char *name = xasprintf("task/%d/syscall", thread->tid);
    AUTO_FREE char *text = proc_read(thread->tracee->dir, name, NULL);
    char *rest = text;
    const long number = text ? strtol(text, &rest, 10) : -1;

    if (rest == text || !is_safe_to_repeat(thread->tracee->arch, number))
        return;
    thread->blocked.first_argument = strtoull(rest, NULL, 16);
    thread->blocked.pc = strtoull(strrchr(text, ' '), NULL, 16);
}

void thread_interrupt(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;

    if (!arch->failed_call && arch->result == arch->arguments[0] && thread->state != THREAD_STOPPED)
        note_blocked_call(thread);
    thread->interrupted = true;
    thread_ptrace(thread, PTRACE_INTERRUPT, 0, 0);
}

/* To the program, a signal that is handled meanwhile has come just before the call. */
static void rewind_call(struct thread *thread, uint64_t pc)
{
    const struct arch *arch = thread->tracee->arch;
    struct registers registers = *thread_registers(thread);

    if (registers.value[arch->pc] != pc || registers.value[arch->result] != (uint64_t)-EINTR)
        return;
    registers.value[arch->pc] -= arch->calls->code_size;
    registers.value[arch->result] = thread->blocked.first_argument;
    error_free(thread_set_registers(thread, &registers));
}

void thread_undo_interruption(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    int error;
    const long call = failed_call(thread, &error);

    if (thread->blocked.pc)
        rewind_call(thread, TAKE_AS(thread->blocked.pc, 0));
    if (call < 0 || error != EINTR || !is_safe_to_repeat(arch, call))
        return;

    struct registers registers = thread->registers;
    arch->restart_call(&registers);
    error_free(thread_set_registers(thread, &registers));
    /* The kernel acts on the new result only if it looks for signals on the way out. */
    if (thread->stop.kind == STOP_CALL_EXIT)
        thread_interrupt(thread);
}
