/* large work TURNS: three writes to `big`, with long loops between that stay off its page.
 * large cells|neighbour|stepped WRITES: writes to the first of `cells`, or next to it, and prints
 * the time of each. `stepped` is a store that is not emulated. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

volatile struct {
    long head, slot[510], tail;
} big __attribute__((aligned(4096)));

volatile struct {
    long x;
    long double neighbour;
} cells[10000] __attribute__((aligned(4096)));

/* It uses every other page, so that each protected page becomes a mapping of its own. */
volatile struct {
    long x, padding[1023];
} scattered[10000] __attribute__((aligned(4096)));

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) void ready(void)
{
    __asm__ volatile("");
}

static __attribute__((noinline)) void work(long turns)
{
    for (volatile long i = 0; i < turns; i++)
        continue;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;

    const long count = strtol(argv[2], NULL, 10);
    const char mode = *argv[1];
    now();
    ready();

    const double start = now();
    if (mode == 'w') {
        big.head = 1;
        work(count / 2);
        big.slot[300] = 0xbad;
        work(count / 2);
        big.tail = 9;
    }
    for (long i = 1; mode != 'w' && i <= count; i++)
        if (mode == 's')
            cells[0].neighbour = i;
        else
            *(mode == 'c' ? &cells[0].x : (volatile long *)&cells[0].neighbour) = i;
    fprintf(stderr, "armed=%f microseconds=%f\n", start, (now() - start) * 1e6 / (double)count);
    return 0;
}
