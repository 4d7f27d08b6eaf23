/* rival_traps caught|ignored: one thread calls tick() with SIGTRAP blocked, while another raises
 * that signal and asks for its action. It dies or fails if the action is ever the default. */
#include <pthread.h>
#include <signal.h>

#include "check.h"

enum { ROUNDS = 300 };

static volatile int traps, is_done;

static void on_trap(int signal)
{
    traps += signal == SIGTRAP;
}

DISTINCT void tick(void)
{
    __asm__ volatile("");
}

static void *keep_ticking(void *result)
{
    sigset_t trap;

    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    pthread_sigmask(SIG_BLOCK, &trap, NULL);
    while (!is_done)
        tick();
    return result;
}

int main(int argc, char **argv)
{
    const int is_caught = argc > 1 && !strcmp(argv[1], "caught");
    struct sigaction action;
    pthread_t thread;

    signal(SIGTRAP, is_caught ? on_trap : SIG_IGN);
    CHECK(!pthread_create(&thread, NULL, keep_ticking, NULL));
    for (int i = 0; i < ROUNDS; i++)
        CHECK(!raise(SIGTRAP) && !sigaction(SIGTRAP, NULL, &action) &&
              action.sa_handler != SIG_DFL);
    is_done = 1;
    CHECK(!pthread_join(thread, NULL) && traps == ROUNDS * is_caught);
    return 0;
}
