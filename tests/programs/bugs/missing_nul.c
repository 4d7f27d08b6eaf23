/* A copy leaves no room for its terminator, which clears part of the next chunk's size. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "apart.h"

const char *names[] = {"short", "exactly-twenty-four-long", "other"};

APART char *copy_name(const char *name, char **buffer)
{
    char *copy = malloc(strlen(name));

    *buffer = malloc(40);
    strcpy(copy, name); /* GUILTY */
    return copy;
}

int main(void)
{
    char *copies[3], *buffers[3];

    for (int i = 0; i < 3; i++)
        copies[i] = copy_name(names[i], &buffers[i]);
    for (int i = 0; i < 3; i++) {
        free(buffers[i]);
        free(copies[i]);
    }
    return 0;
}
