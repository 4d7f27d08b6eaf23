/* sanitized [leak]: built with a sanitizer. Its output waits in stdio's buffer until the exit. */
#include "../cases/case.h"

volatile long watched;
static void *volatile block;

DISTINCT void tick(void)
{
    watched++;
}

int main(int argc, char **argv)
{
    /* Several, since a stale copy of a pointer can hide a leak. */
    for (int i = 0; argc > 1 && !strcmp(argv[1], "leak") && i < 10; i++)
        block = malloc(24);
    block = NULL;
    tick();
    tick();
    puts("all of the output");
    return 0;
}
