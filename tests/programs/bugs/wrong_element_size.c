/* An array of doubles is allocated as one of floats, and filling it ruins the top chunk. */
#include <stdio.h>
#include <stdlib.h>

#include "apart.h"

int length = 100;

APART double *ramp(int count)
{
    double *values = malloc(count * sizeof(float));

    for (int i = 0; i < count; i++)
        values[i] = 0.5 * i; /* GUILTY */
    return values;
}

int main(void)
{
    const double *first = ramp(length), *second = ramp(length);

    return first[3] != second[3];
}
