/* read(2) runs over a buffer into its neighbour, which the program then writes. */
#include <unistd.h>

#include "case.h"

struct {
    char buffer[8];
    volatile long victim;
} frame;

static DISTINCT void overlong_read(int fd)
{
    if (read(fd, &frame, sizeof frame) != sizeof frame)
        exit(2);
}

static DISTINCT void innocent(void)
{
    frame.victim = 7;
}

int main(int argc, char **argv)
{
    int ends[2];

    if (pipe(ends) || write(ends[1], "AAAAAAAABBBBBBBB", 16) != 16)
        return 2;
    ready(argc, argv);
    overlong_read(ends[0]);
    innocent();
    return 0;
}
