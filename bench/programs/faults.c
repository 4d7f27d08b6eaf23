/* faults COUNT: touches fresh pages, and prints the time of each. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "../../base/clock.h"

enum { PAGE = 4096, PAGES = 256 };

volatile long watched;

int main(int argc, char **argv)
{
    const long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    char *pages =
        mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const uint64_t start = clock_now();

    for (long i = 0; i < count; i++) {
        if (i % PAGES == 0)
            madvise(pages, PAGES * PAGE, MADV_DONTNEED);
        pages[i % PAGES * PAGE] = 1;
    }
    fprintf(stderr, "microseconds=%f\n", (double)(clock_now() - start) / 1e3 / (double)count);
    watched = 1;
    return 0;
}
