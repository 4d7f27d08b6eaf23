/* Refers to functions, labels, variables and imports, whose names must appear in the
 * disassembly. */
#include "cases/case.h"

long counter, table[4000];
static volatile int flag;

DISTINCT long tick(const long *cell)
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
