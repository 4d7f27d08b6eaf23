/* foreign_copy THREADS: that many threads each set their `own` to 1. A neighbour then writes 100 to
 * it through a pointer, and they add 1. No system call comes between the last two writes. */
#include <pthread.h>
#include <stdatomic.h>

#include "../cases/case.h"

enum { THREADS_MAX = 16 };

__thread volatile long own;
static volatile long *copies[THREADS_MAX];
static long count;
static pthread_barrier_t barrier;
static atomic_long foreign_writes;

static DISTINCT void write_foreign(volatile long *copy)
{
    *copy = 100;
}

static DISTINCT void add_one(void)
{
    own++;
}

static void *run(void *number)
{
    add_one();
    copies[(long)number] = &own;
    pthread_barrier_wait(&barrier);
    write_foreign(copies[((long)number + 1) % count]);
    for (foreign_writes++; foreign_writes < count;)
        continue;
    add_one();
    pthread_barrier_wait(&barrier);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS_MAX];

    count = strtol(argv[1], NULL, 10);
    pthread_barrier_init(&barrier, NULL, count);
    ready(argc, argv);
    for (long i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, run, (void *)i);
    run(0);
    for (long i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    return own != 101;
}
