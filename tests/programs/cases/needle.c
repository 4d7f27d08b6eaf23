/* needle WRITES [crash]: counts up, with one bad write at three quarters. 0 is for ever. */
#include <signal.h>

#include "case.h"

volatile long counter;

static DISTINCT void tick(long value, const char *tag)
{
    counter = value;
    __asm__ volatile("" : : "r"(tag));
}

static DISTINCT void rogue(void)
{
    counter = -1;
}

int main(int argc, char **argv)
{
    const long writes = strtol(argv[1], NULL, 10);

    ready(argc, argv);
    for (long i = 1; i != writes + 1 || !writes; i++) {
        tick(i, NULL);
        if (i == writes / 4 * 3)
            rogue();
    }
    if (argc > 2 && !strcmp(argv[2], "crash"))
        raise(SIGTERM);
    return 0;
}
