/* pauses THREADS: for each line that it reads, prints the longest time since the last one for which
 * any of its threads did not run. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { DEPTH = 14, TICK_US = 200, WATCHERS = 4 };

static atomic_long longest;

static long microseconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static __attribute__((noinline)) long descend(long depth, long ticks)
{
    volatile long local = depth;

    if (depth)
        return descend(depth - 1, ticks) + local;
    if (!ticks)
        return pause();
    for (long before = microseconds(), after;; before = after) {
        usleep(TICK_US);
        after = microseconds();
        if (after - before > longest)
            longest = after - before;
    }
}

static void *run(void *ticks)
{
    return (void *)descend(DEPTH, (long)ticks);
}

int main(int argc, char **argv)
{
    const long threads = argc > 1 ? strtol(argv[1], NULL, 10) : WATCHERS;
    pthread_t thread;

    for (long i = 0; i < threads; i++)
        pthread_create(&thread, NULL, run, (void *)(long)(i % (threads / WATCHERS) == 0));
    do {
        printf("%ld\n", atomic_exchange(&longest, 0));
        fflush(stdout);
    } while (getchar() != EOF);
    return 0;
}
