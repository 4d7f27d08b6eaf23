/* own_traps caught|ignored HOW: calls tick() with SIGTRAP blocked, and fails if its action for that
 * signal has changed, or its mask has, unless HOW is "breakpoint". */
#include <signal.h>

#include "../cases/case.h"

volatile long watched;
static volatile int traps;

static void on_trap(int signal)
{
    traps += signal == SIGTRAP;
}

DISTINCT void tick(void)
{
    watched++;
}

int main(int argc, char **argv)
{
    const int is_caught = !strcmp(argv[1], "caught");
    sigset_t trap, old;

    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    signal(SIGTRAP, is_caught ? on_trap : SIG_IGN);
    ready(argc, argv);
    for (int i = 0; i < 3; i++) {
        sigprocmask(SIG_BLOCK, &trap, NULL);
        tick();
        sigprocmask(SIG_UNBLOCK, &trap, &old);
        if (!sigismember(&old, SIGTRAP) && strcmp(argv[2], "breakpoint") != 0)
            return 2;
        if (i)
            raise(SIGTRAP);
    }
    return traps != 2 * is_caught;
}
