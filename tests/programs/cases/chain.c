/* Each function has one caller and its own kind of frame, so the true stack is always known. */
#include "case.h"

volatile long sink;

static DISTINCT long leaf(long n)
{
    return n * 3 + sink;
}

static DISTINCT long sized_at_run_time(long n)
{
    volatile char *bytes = __builtin_alloca(n + 1);

    bytes[n] = 1;
    return leaf(n) + bytes[n];
}

static DISTINCT long large(long n)
{
    volatile char bytes[4200];

    bytes[n] = 2;
    return sized_at_run_time(n) + bytes[n];
}

static DISTINCT long early_out(long n)
{
    return n ? large(n) + n : sink;
}

int main(void)
{
    sink = early_out(0);
    sink = early_out(5);
    return 0;
}
