/* Ignores SIGTRAP, while several threads call tick() 2,000 times each. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "check.h"

enum { THREADS = 6, CALLS = 2000, TURNS_MAX = 200000 };

static atomic_int ticks;

DISTINCT void tick(void)
{
    ticks++;
}

static void *keep_ticking(void *result)
{
    unsigned seed = (unsigned)pthread_self();

    for (int i = 0; i < CALLS; i++) {
        /* The traps have to come at any moment of the handling of another thread's. */
        for (volatile int turns = rand_r(&seed) % TURNS_MAX; turns; turns--)
            continue;
        tick();
    }
    return result;
}

int main(void)
{
    pthread_t threads[THREADS];

    signal(SIGTRAP, SIG_IGN);
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, keep_ticking, NULL));
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], NULL));
    CHECK(ticks == THREADS * CALLS && signal(SIGTRAP, SIG_DFL) == SIG_IGN);
    return 0;
}
