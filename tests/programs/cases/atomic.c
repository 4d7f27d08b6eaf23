/* Four threads each add one, a thousand times. With the argument "calm", the main thread then
 * adds ten more with nobody to race against. */
#include <pthread.h>

#include "case.h"

enum { THREADS = 4, ROUNDS = 1000, CALM_ROUNDS = 10 };

long total;
static pthread_barrier_t start;

static DISTINCT void *add(void *unused)
{
    pthread_barrier_wait(&start);
    for (int i = 0; i < ROUNDS; i++)
        __atomic_fetch_add(&total, 1, __ATOMIC_SEQ_CST);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];

    pthread_barrier_init(&start, NULL, THREADS);
    ready(argc, argv);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, add, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    const int calm = argc > 1 && !strcmp(argv[1], "calm") ? CALM_ROUNDS : 0;
    for (int i = 0; i < calm; i++)
        __atomic_fetch_add(&total, 1, __ATOMIC_SEQ_CST);
    return total != THREADS * ROUNDS + calm;
}
