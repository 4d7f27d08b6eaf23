/* Each thread raises SIGCONT while it blocks that, writes `watched`, and unblocks it. It fails
 * unless the handler has then run once in that thread. */
#include <pthread.h>
#include <signal.h>

#include "check.h"

enum { THREADS = 3, ROUNDS = 50 };

volatile long watched;
static _Thread_local volatile int handled;

static void on_sigcont(int signal)
{
    handled += signal == SIGCONT;
}

static void *run(void *result)
{
    sigset_t sigcont;

    sigemptyset(&sigcont);
    sigaddset(&sigcont, SIGCONT);
    for (int i = 1; i <= ROUNDS; i++) {
        CHECK(!pthread_sigmask(SIG_BLOCK, &sigcont, NULL) && !raise(SIGCONT));
        watched = i;
        CHECK(!pthread_sigmask(SIG_UNBLOCK, &sigcont, NULL) && handled == i);
    }
    return result;
}

int main(void)
{
    pthread_t threads[THREADS];

    signal(SIGCONT, on_sigcont);
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, run, NULL));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
