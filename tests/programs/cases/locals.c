/* Locals of a call that recurses and returns, and of one that is left by longjmp. */
#include <setjmp.h>

#include "case.h"

static jmp_buf way_out;

static DISTINCT void bump(volatile long *number)
{
    ++*number;
}

/* A plain store could be put off until the next line has begun. */
static DISTINCT void initialise(volatile long *number, long value)
{
    *number = value;
}

static DISTINCT long descend(int depth)
{
    volatile long local;

    initialise(&local, 10L * depth);
    bump(&local); /* armed here */
    if (depth)
        descend(depth - 1);
    bump(&local);
    return local;
}

static DISTINCT void escape(void)
{
    volatile long local;

    initialise(&local, 100);
    bump(&local); /* armed before the jump */
    /* Without a volatile access here, clang's DWARF gives the variable's location only up to the
     * first call. */
    longjmp(way_out, (int)local);
}

static DISTINCT void attempt(void)
{
    if (!setjmp(way_out))
        escape();
}

static DISTINCT void reuse_stack(void)
{
    volatile long filler[256];

    for (int i = 0; i < 256; i++)
        filler[i] = -1;
    (void)filler[0];
}

int main(void)
{
    descend(2);
    reuse_stack();
    attempt();
    reuse_stack();
    return 0;
}
