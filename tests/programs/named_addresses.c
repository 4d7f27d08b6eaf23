/* Code that refers to functions, labels, variables and imports, for their names in its text. */
#include <stdio.h>
#include <stdlib.h>

long counter, table[4000];
static volatile int flag;

__attribute__((noipa)) long tick(const long *cell)
{
    return *cell + counter++;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < argc; i++) {
        table[300] += tick(&table[7]);
        flag = puts(argv[i]);
    }
    if (flag < 0)
        abort();
    return fflush(stdout);
}
