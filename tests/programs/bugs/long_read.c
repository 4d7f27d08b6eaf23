/* A read asks for the size of the whole struct, so the kernel overwrites the pointer in it. */
#include <stdio.h>
#include <unistd.h>

#include "apart.h"

struct reader {
    char buffer[16];
    long *bytes_seen;
};

long seen;
struct reader reader = {.bytes_seen = &seen};

APART void refill(struct reader *into, int fd)
{
    const long count = read(fd, into->buffer, sizeof *into); /* GUILTY */

    *into->bytes_seen += count;
}

int main(void)
{
    refill(&reader, STDIN_FILENO);
    return 0;
}
