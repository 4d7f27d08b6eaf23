/* Shared memory is written through the watched mapping, another one, and its file. */
#include <sys/mman.h>
#include <unistd.h>

#include "case.h"

volatile long *view;

int main(int argc, char **argv)
{
    const int fd = memfd_create("alias", 0);
    const long four = 4;

    if (ftruncate(fd, 4096))
        return 2;
    view = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    volatile long *other = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    ready(argc, argv);
    *view = 1;
    *other = 2;
    if (pwrite(fd, &four, sizeof four, 0) != sizeof four)
        return 2;
    *view = 5;
    return 0;
}
