/* Two threads count by compare-and-swap, and under a mutex. */
#include <pthread.h>

#include "case.h"

enum { ROUNDS = 20 };

long swapped, guarded;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static DISTINCT void *count(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        long seen = swapped;

        while (!__atomic_compare_exchange_n(&swapped, &seen, seen + 1, 0, __ATOMIC_SEQ_CST,
                                            __ATOMIC_SEQ_CST))
            continue;
        pthread_mutex_lock(&lock);
        guarded++;
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t other;

    ready(argc, argv);
    pthread_create(&other, NULL, count, NULL);
    count(NULL);
    pthread_join(other, NULL);
    return swapped != 2 * ROUNDS || guarded != 2 * ROUNDS;
}
