/* Three writes, of which one changes the value, and a read. */
#include "case.h"

volatile long level = 5;

static DISTINCT void put(long value)
{
    level = value;
}

static DISTINCT long get(void)
{
    return level;
}

int main(int argc, char **argv)
{
    ready(argc, argv);
    put(5);
    put(6);
    put(6);
    return get() != 6;
}
