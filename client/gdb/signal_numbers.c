/* Converts between Linux's signal numbers and GDB's, which follow the order of `info signals`. */
#include "client/gdb/signal_numbers.h"

#include <signal.h>

#include "base/memory.h"

enum { REMOTE_33 = 45, REMOTE_32 = 77, REMOTE_64 = 78, REMOTE_UNKNOWN = 143 };

static const int classic[] = {
    0,       SIGHUP,   SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, -1,      SIGFPE,
    SIGKILL, SIGBUS,   SIGSEGV, SIGSYS,  SIGPIPE, SIGALRM, SIGTERM, SIGURG,  SIGSTOP,
    SIGTSTP, SIGCONT,  SIGCHLD, SIGTTIN, SIGTTOU, SIGIO,   SIGXCPU, SIGXFSZ, SIGVTALRM,
    SIGPROF, SIGWINCH, -1,      SIGUSR1, SIGUSR2, SIGPWR,
};

int signal_to_remote(int signal)
{
    for (size_t remote = 0; remote < COUNT_OF(classic); remote++)
        if (classic[remote] == signal)
            return (int)remote;
    if (signal < 32 || signal > 64)
        return REMOTE_UNKNOWN;
    return signal == 32 ? REMOTE_32 : signal == 64 ? REMOTE_64 : REMOTE_33 + signal - 33;
}

int signal_from_remote(int remote)
{
    if (remote >= 0 && remote < (int)COUNT_OF(classic))
        return classic[remote];
    for (int signal = 0; signal < NSIG; signal++)
        if (signal_to_remote(signal) == remote)
            return signal;
    return -1;
}
