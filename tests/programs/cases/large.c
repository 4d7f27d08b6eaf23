/* More bytes, and more objects, than any CPU has slots for. */
#include "case.h"

volatile struct {
    long head, slot[510], tail;
} big __attribute__((aligned(4096)));

volatile struct {
    long x, padding[7];
} cells[20];

static DISTINCT void stray(int index)
{
    big.slot[index] = 0xbad;
}

static DISTINCT void fill(int index)
{
    cells[index].x = 10 + index;
}

int main(int argc, char **argv)
{
    ready(argc, argv);
    big.head = 1;
    stray(300);
    big.tail = 9;
    for (int i = 0; i < 20; i++)
        fill(i);
    return big.slot[300] != 0xbad;
}
