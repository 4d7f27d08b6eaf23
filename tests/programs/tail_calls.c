/* Writes `kind` through a chain of functions that end in tail calls. */
#include <string.h>

#define FUNCTION __attribute__((noinline))

volatile int sink;
char kind[8];

FUNCTION void store(int n)
{
    kind[0] = (char)n;
}

FUNCTION void elsewhere(int n)
{
    sink = n;
}

FUNCTION void second(int n)
{
    store(n + sink); /* SECOND */
}

FUNCTION void first(int n)
{
    if (n > 1)
        elsewhere(n);
    else
        second(n + 1); /* FIRST */
}

FUNCTION void twice(int n)
{
    if (n > 1)
        second(n);
    else
        store(n + 7);
}

FUNCTION void clear(size_t size)
{
    memset(kind, 0, size); /* CLEAR */
}

int main(int argc, char **argv)
{
    first(argc);
    twice(argc);
    clear(argc);
    return !argv;
}
