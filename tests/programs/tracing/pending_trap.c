/* pending_trap WHOM: calls tick() while a blocked SIGTRAP is pending for the "thread" or the
 * "process". It fails unless its handler gets that signal once, unchanged, when it is unblocked. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

volatile long watched, *shared;
static volatile int handled, code, sender;

static void on_trap(int signal, siginfo_t *info, void *context)
{
    (void)context;
    handled += signal == SIGTRAP;
    code = info->si_code;
    sender = info->si_pid;
}

DISTINCT void tick(void)
{
    watched++;
    ++*shared;
}

int main(int argc, char **argv)
{
    const int is_for_thread = !strcmp(argv[1], "thread");
    sigset_t trap;

    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    ready(argc, argv);
    sigprocmask(SIG_BLOCK, &trap, NULL);
    CHECK(!(is_for_thread ? raise(SIGTRAP) : kill(getpid(), SIGTRAP)));
    tick();
    tick();
    CHECK(!handled && !sigprocmask(SIG_UNBLOCK, &trap, NULL) && handled == 1);
    CHECK(code == (is_for_thread ? SI_TKILL : SI_USER) && sender == getpid());
    return 0;
}
