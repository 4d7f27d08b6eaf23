/* The largest sample falls one bucket past the end, onto a function pointer. */
#include <stdio.h>

#include "apart.h"

struct histogram {
    long buckets[10];
    void (*report)(const struct histogram *histogram);
};

int samples[] = {12, 57, 3, 100, 41, 88};

static void print(const struct histogram *histogram)
{
    printf("%ld\n", histogram->buckets[0]);
}

APART void record(struct histogram *histogram, int percent, long weight)
{
    histogram->buckets[percent / 10] += weight; /* GUILTY */
}

int main(void)
{
    static struct histogram latency = {.report = print};

    for (int i = 0; i < 6; i++)
        record(&latency, samples[i], 1L << 40);
    latency.report(&latency);
    return 0;
}
