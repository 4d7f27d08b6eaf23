/* After ready(), waits in vfork until a second line comes, and then writes `watched`. */
#include <unistd.h>

#include "check.h"

volatile long watched;

__attribute__((noinline)) void finish(void)
{
    watched = 1;
}

int main(int argc, char **argv)
{
    static const char news[] = "in the child\n";
    static char line;

    ready(argc, argv);
    if (!vfork())
        _exit(write(STDOUT_FILENO, news, sizeof news - 1) < 0 || read(STDIN_FILENO, &line, 1) < 0);
    finish();
    return 0;
}
