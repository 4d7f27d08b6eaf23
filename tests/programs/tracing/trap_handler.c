/* Handles SIGTRAP, and calls tick() in a thread that blocks every signal. It fails if the handler
 * or the mask has changed afterwards. With an argument it has no handler, and blocks only SIGTRAP.
 */
#include <pthread.h>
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

static void *work(void *blocks_one)
{
    sigset_t mask;

    (blocks_one ? sigemptyset : sigfillset)(&mask);
    sigaddset(&mask, SIGTRAP);
    pthread_sigmask(SIG_BLOCK, &mask, NULL);
    tick();
    CHECK(!pthread_sigmask(SIG_BLOCK, NULL, &mask) && sigismember(&mask, SIGTRAP));
    return NULL;
}

int main(int argc, char **argv)
{
    void (*const action)(int) = argc > 1 ? SIG_DFL : on_trap;
    pthread_t thread;

    signal(SIGTRAP, action);
    CHECK(!pthread_create(&thread, NULL, work, argv[1]) && !pthread_join(thread, NULL));
    CHECK(signal(SIGTRAP, SIG_DFL) == action);
    return 0;
}
