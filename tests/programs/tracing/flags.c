/* Saves and restores x86's flags around each write, which includes the flag that makes steps. */
#include <unistd.h>

#include "check.h"

volatile long watched;

DISTINCT void tick(void)
{
    __asm__ volatile("lea -128(%%rsp), %%rsp; pushf; popf; lea 128(%%rsp), %%rsp" ::: "cc");
    watched++;
}

int main(int argc, char **argv)
{
    ready(argc, argv);
    for (int i = 0; i < 3; i++) {
        tick();
        getppid();
    }
    return 0;
}
