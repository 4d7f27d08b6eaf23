/* loop WRITES DEPTH [IDLE_THREADS]: writes `watched` from DEPTH calls deep, and prints the time.
 * With IDLE_THREADS it first prints a line, and waits for one. With IN_THREAD defined, a second
 * thread does the writing. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

volatile long watched;

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) void store(long value)
{
    watched = value;
}

static __attribute__((noinline)) long descend(long depth, long writes)
{
    volatile long local[4] = {depth};

    if (depth > 1)
        return descend(depth - 1, writes) + local[0];
    for (long i = 1; i <= writes; i++)
        store(i);
    return local[0];
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static inline __attribute__((always_inline)) void *run(void *arguments)
{
    char **argv = arguments;
    const long writes = strtol(argv[1], NULL, 10);
    const double start = now();

    descend(strtol(argv[2], NULL, 10) - 2, writes);
    fprintf(stderr, "microseconds=%f\n", (now() - start) * 1e6 / (double)writes);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc < 3)
        return 2;
    if (argc > 3) {
        for (long i = strtol(argv[3], NULL, 10); i > 1; i--)
            pthread_create(&thread, NULL, idle, NULL);
        puts("ready");
        fflush(stdout);
        getchar();
    }
#ifdef IN_THREAD
    return pthread_create(&thread, NULL, run, argv) || pthread_join(thread, NULL);
#else
    return run(argv) != NULL;
#endif
}
