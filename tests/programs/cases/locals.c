/* Locals of a call that recurses and returns, and of one that is left by longjmp. */
#include <setjmp.h>

#include "case.h"

/* Or the next line may begin before the local has its first value. */
#define KEEP_ORDER() __asm__ volatile("" ::: "memory")

static jmp_buf way_out;

static DISTINCT void bump(volatile long *number)
{
    ++*number;
}

static DISTINCT long descend(int depth)
{
    volatile long local = 10L * depth;

    KEEP_ORDER();
    bump(&local); /* armed here */
    if (depth)
        descend(depth - 1);
    bump(&local);
    return local;
}

static DISTINCT void escape(void)
{
    volatile long local = 100;

    KEEP_ORDER();
    bump(&local); /* armed before the jump */
    longjmp(way_out, 1);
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
