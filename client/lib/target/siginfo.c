/* Explains why a signal came, from the si_code values that sigaction(2) lists. */
#include "client/lib/target/siginfo.h"

#include <elf.h>

#include "client/lib/target/context.h"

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

struct signal_cause signal_read_cause(struct process *process, pid_t tid, int signal)
{
    AUTO_FREE uint8_t *info = NULL;
    size_t size = 0;

    error_free(rpc_get_register_set(process->session->rpc, process->handle, tid, NT_SIGINFO, &info,
                                    &size));
    return signal_cause_parse(process->arch, signal, info, size);
}

char *signal_describe(struct process *process, pid_t tid, int signal)
{
    const struct signal_cause cause = signal_read_cause(process, tid, signal);
    AUTO_FREE char *name = signal_name(signal);
    AUTO_FREE char *reason = signal_cause_describe(
        &cause, process->pid, process->last_stop.registers.value[process->arch->sp]);

    return xasprintf("%s: %s", name, reason);
}
