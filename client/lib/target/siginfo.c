/* Explains why a signal came, from the si_code values that sigaction(2) lists. */
#include "client/lib/target/siginfo.h"

#include <elf.h>
#include <inttypes.h>

#include "client/lib/target/context.h"

enum { NULL_PAGE_SIZE = 4096 };

struct seize_request signals_of_interest(void)
{
    static const int signals[] = {SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,  SIGABRT, SIGTRAP,
                                  SIGSYS,  SIGPIPE, SIGINT,  SIGQUIT, SIGHUP,  SIGTERM,
                                  SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};

    return (struct seize_request){signals, .signal_count = COUNT_OF(signals)};
}

static bool is_in_set(const struct process *process, const char *field, int signal)
{
    return proc_signals(process->dir, process->pid, field) >> (signal - 1) & 1;
}

bool signal_is_fatal(const struct process *process, int signal)
{
    return !is_in_set(process, "SigCgt", signal) && !is_in_set(process, "SigIgn", signal);
}

bool signal_is_blocked(const struct process *process, int signal)
{
    return is_in_set(process, "SigBlk", signal);
}

char *signal_name(int signal)
{
    return sigabbrev_np(signal) ? xasprintf("SIG%s", sigabbrev_np(signal))
                                : xasprintf("signal %d", signal);
}

static char *describe_fault(const struct process *process, int signal, int code, uint64_t address)
{
    const uint64_t sp = process->last_stop.registers.value[process->arch->sp];
    const uint64_t near_stack = 1 << 16;
    const char *hint = address < NULL_PAGE_SIZE ? ", as when a null pointer is followed"
                       : address - (sp - near_stack) < 2 * near_stack
                           ? ", as when the stack overflows"
                           : "";

    if (signal == SIGSEGV && code == SEGV_MAPERR)
        return xasprintf("nothing is mapped at 0x%" PRIx64 "%s", address, hint);
    if (signal == SIGSEGV && code == SEGV_ACCERR)
        return xasprintf("the memory at 0x%" PRIx64 " does not allow this access%s", address, hint);
    if (signal == SIGSEGV && code == SI_KERNEL)
        return xstrdup("an address is invalid or misaligned");
    if (signal == SIGBUS && (code == BUS_ADRALN || code == BUS_ADRERR))
        return xasprintf("0x%" PRIx64 " is %s", address,
                         code == BUS_ADRALN ? "misaligned" : "past the end of a mapped file");
    if (signal == SIGFPE && code == FPE_INTDIV)
        return xstrdup("an integer was divided by zero, or the quotient overflowed");
    return xstrdup(sigdescr_np(signal) ?: "its cause is unknown");
}

char *signal_describe(struct process *process, pid_t tid, int signal)
{
    const struct arch *arch = process->arch;
    /* siginfo_t is three ints, and then a union that starts with the address or the sender. */
    const size_t code_offset = 8, detail_offset = arch->word_size == 8 ? 16 : 12;
    AUTO_FREE char *name = signal_name(signal);
    AUTO_FREE uint8_t *info = NULL;
    size_t size = 0;
    AUTO(error_free)
    struct error *error =
        rpc_get_register_set(process->session->rpc, process->handle, tid, NT_SIGINFO, &info, &size);

    if (error || size < detail_offset + arch->word_size)
        return TAKE(name);
    const int code = (int)bytes_load(info + code_offset, 4, arch->big_endian);
    const pid_t sender = (pid_t)bytes_load(info + detail_offset, 4, arch->big_endian);
    if (code <= SI_USER && sender == process->pid)
        return xasprintf("%s: %s", name,
                         signal == SIGPIPE ? "it wrote to a pipe or socket that nobody reads"
                                           : "the program raised it itself");
    if (code <= SI_USER)
        return xasprintf("%s: sent by process %d", name, sender);
    AUTO_FREE char *cause = describe_fault(
        process, signal, code, bytes_load(info + detail_offset, arch->word_size, arch->big_endian));
    return xasprintf("%s: %s", name, cause);
}
