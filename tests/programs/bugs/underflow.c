/* Trimming an empty line writes before its buffer, into the chunk's size. */
#include <stdlib.h>
#include <string.h>

#include "apart.h"

const char *lines[] = {"one\n", "", "three\n"};

APART void mark_end(char *line)
{
    line[strlen(line) - 1] = '$'; /* GUILTY */
}

int main(void)
{
    char *copies[3];

    for (int i = 0; i < 3; i++) {
        copies[i] = strdup(lines[i]);
        mark_end(copies[i]);
    }
    for (int i = 0; i < 3; i++)
        free(copies[i]);
    return 0;
}
