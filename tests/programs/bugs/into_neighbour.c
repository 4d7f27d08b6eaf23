/* A row is one cell too short, and the overflow reaches a pointer in the next block. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "apart.h"

struct label {
    const char *text;
    int width;
};

int columns = 5;

APART void fill(long *row, int count)
{
    for (int i = 0; i <= count + 1; i++)
        row[i] = 100 + i; /* GUILTY */
}

APART size_t measure(const struct label *label)
{
    return strlen(label->text) + label->width;
}

int main(void)
{
    long *row = malloc(columns * sizeof *row);
    struct label *label = malloc(sizeof *label);

    *label = (struct label){"total", 2};
    fill(row, columns);
    return measure(label) != 7;
}
