/* Calls of every kind, to step through. Each local's value follows from the arguments. */
#include <stdlib.h>

#define NOT_INLINED __attribute__((noinline))

int tax(int amount);

struct pair {
    int low, high;
};

volatile int seed = 3, sink;

static inline __attribute__((always_inline)) int twice(int number)
{
    sink = number;     /* doubles */
    return 2 * number; /* doubled */
}

static NOT_INLINED int factorial(int n)
{
    if (n < 2)
        return 1;
    int rest = factorial(n - 1);
    return n * rest;
}

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b; /* compares */
}

static NOT_INLINED int mix(int a, long b, struct pair pair, double scale)
{
    int sum = a + (int)b;
    int product = sum * pair.high;

    sink = product; /* mixes */
    sink = tax(a);
    for (int i = 0; i < a; i++) {
        int square = i * i;

        sink = square + (int)scale;
    }
    switch (sum) {
    case 13:
        sink = twice(sum);
        break;
    default:
        sink = 0;
    }
    return product - pair.low;
}

static NOT_INLINED int pass_on(int number)
{
    return factorial(number); /* passes */
}

int main(int argc, char **argv)
{
    int list[3] = {seed, 1, 2};
    int first = twice(seed); /* inlines */

    sink = tax(first);                                                     /* imports */
    sink = mix(seed, seed + 7, (struct pair){seed, seed + 1}, seed * 0.5); /* calls */
    sink = pass_on(seed);                                                  /* recurses */
    if (argc > 1) {
        qsort(list, 3, sizeof *list, compare); /* sorts */
        // clang-format off
        for (sink = 0; sink < atoi(argv[1]);) sink++; /* spins */
        // clang-format on
        sink = 0; /* rests */
    }
    return list[0] - first; /* ends */
}
