/* calls COUNT: makes the cheapest of system calls, and prints the time of each. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../../base/clock.h"

volatile long watched;

int main(int argc, char **argv)
{
    const long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    const uint64_t start = clock_now();

    for (long i = 0; i < count; i++)
        getppid();
    fprintf(stderr, "microseconds=%f\n", (double)(clock_now() - start) / 1e3 / (double)count);
    watched = 1;
    return 0;
}
