/* A rate is rounded down to zero, copied into a worker's settings, and divided by. */
#include <stdio.h>

#include "apart.h"

struct settings {
    long burst;
    int per_second;
    int retries;
};

struct settings defaults = {10, 5, 3}, active;
int per_minute = 45;

APART void configure(struct settings *settings, int rate)
{
    settings->per_second = rate / 60; /* GUILTY */
}

APART void apply(void)
{
    active = defaults;
}

APART int interval(const struct settings *settings)
{
    return 1000 / settings->per_second;
}

int main(void)
{
    configure(&defaults, per_minute);
    apply();
    printf("%d ms\n", interval(&active));
    return 0;
}
