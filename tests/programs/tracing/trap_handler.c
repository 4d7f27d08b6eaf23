/* Handles SIGTRAP, and calls tick() in a thread that blocks every signal. It fails if the handler
 * or the mask has changed afterwards. */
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

static void *work(void *result)
{
    sigset_t mask;

    sigfillset(&mask);
    pthread_sigmask(SIG_BLOCK, &mask, NULL);
    tick();
    CHECK(!pthread_sigmask(SIG_BLOCK, NULL, &mask) && sigismember(&mask, SIGTRAP));
    return result;
}

int main(void)
{
    pthread_t thread;

    signal(SIGTRAP, on_trap);
    CHECK(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, NULL));
    CHECK(signal(SIGTRAP, SIG_DFL) == on_trap);
    return 0;
}
