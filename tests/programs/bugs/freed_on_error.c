/* A parser frees its caller's buffer when it fails, and the caller frees it again. */
#include <stdlib.h>
#include <string.h>

#include "apart.h"

const char *lines[] = {"a=1", "b=2", "broken", "c=3"};
int errors;

APART void parse(char *line)
{
    if (!strchr(line, '=')) {
        free(line); /* GUILTY */
        errors++;
    }
}

int main(void)
{
    for (int i = 0; i < 4; i++) {
        char *line = strdup(lines[i]);

        parse(line);
        free(line);
    }
    return 0;
}
