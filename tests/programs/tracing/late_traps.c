/* Changes its action and mask for SIGTRAP between calls of tick(), and fails if they do not last.
 */
#include <signal.h>

#include "check.h"

static void on_trap(int signal)
{
    (void)signal;
}

DISTINCT void tick(void)
{
    __asm__ volatile("");
}

int main(void)
{
    sigset_t trap, mask;

    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    tick();
    signal(SIGTRAP, SIG_IGN);
    tick();
    CHECK(signal(SIGTRAP, on_trap) == SIG_IGN);
    sigprocmask(SIG_BLOCK, &trap, NULL);
    tick();
    CHECK(!sigprocmask(SIG_UNBLOCK, &trap, &mask) && sigismember(&mask, SIGTRAP));
    CHECK(signal(SIGTRAP, SIG_DFL) == on_trap);
    return 0;
}
