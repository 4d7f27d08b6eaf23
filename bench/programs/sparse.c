/* sparse WRITES ROUNDS: runs ROUNDS of a four-instruction loop before each write of `watched`, and
 * prints the time. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

volatile long watched;

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) void work(long writes, long rounds)
{
    for (long i = 1; i <= writes; i++) {
        for (long left = rounds; left; left--)
            __asm__ volatile("nop\nnop");
        watched = i;
    }
}

int main(int argc, char **argv)
{
    const double start = now();

    if (argc != 3)
        return 2;
    work(atol(argv[1]), atol(argv[2]));
    printf("seconds=%f\n", now() - start);
    return 0;
}
