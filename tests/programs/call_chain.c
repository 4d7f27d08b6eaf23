/* Frames of many shapes, to be unwound at every instruction from `tour` on. */
#include <alloca.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

#define FUNCTION __attribute__((noinline))

volatile int sink;

FUNCTION int leaf(int n)
{
    return n * sink + 1;
}

FUNCTION int early_exit(int n)
{
    return n < 2 ? n : leaf(n) + leaf(n + 1);
}

FUNCTION int recursive(int n)
{
    sink = n ? recursive(n - 1) : early_exit(3);
    return sink;
}

FUNCTION int tail_call(int n)
{
    return recursive(n + 1);
}

FUNCTION int fill(volatile char *bytes)
{
    return bytes[0] = (char)leaf(sink);
}

FUNCTION int growing(int n)
{
    int sum = 0;

    while (n-- > 0)
        sum += fill(alloca(24 + n));
    return sum;
}

FUNCTION int realigned(void)
{
    volatile char bytes[64] __attribute__((aligned(64)));

    return fill(bytes) + 1;
}

FUNCTION int large(void)
{
    volatile char bytes[70000];

    return fill(bytes) + 1;
}

FUNCTION int variadic(int count, ...)
{
    va_list list;

    va_start(list, count);
    while (count-- > 0)
        sink = leaf(va_arg(list, int));
    va_end(list);
    return sink;
}

FUNCTION int jump_table(int n)
{
    switch (n) {
    case 0:
        return leaf(1) + 1;
    case 1:
        return early_exit(0) + 2;
    case 2:
        return tail_call(0) + 3;
    case 3:
        return 100 / (sink | 1);
    case 4:
        return variadic(2, 3, 4) + 5;
    case 5:
        return leaf(7) * 6;
    default:
        abort();
    }
}

FUNCTION int compare(const void *a, const void *b)
{
    return leaf(0) * (*(const int *)a - *(const int *)b);
}

FUNCTION void on_signal(int number)
{
    sink = early_exit(number);
}

FUNCTION __attribute__((noreturn)) void finish(void)
{
    sink = leaf(0);
    _Exit(0);
}

FUNCTION void tour(void)
{
    int numbers[] = {3, 1, 2};
    struct timespec now;

    sink = growing(sink + 3) + realigned() + large();
    for (volatile int i = 0; i < 6; i++)
        sink = jump_table(i);
    qsort(numbers, 3, sizeof(numbers[0]), compare);
    clock_getres(CLOCK_MONOTONIC, &now); /* in the vDSO, with no loop that a slow reader repeats */
    raise(SIGUSR1);
    finish();
}

int main(void)
{
    signal(SIGUSR1, on_signal);
    signal(SIGHUP, on_signal);
    raise(SIGHUP); /* tells the stepper to start */
    tour();
}
