/* stepped_store MEMORY: the first instruction of tick() is a store that debugd does not emulate. It
 * goes five times to `*place`, and once elsewhere. MEMORY is "private" or "shared". For x86-64. */
#include <sys/mman.h>

#include "scene.h"

long *place;

void tick(long *address);
__asm__(".globl tick\n"
        ".type tick, @function\n"
        "tick: rolq $1, (%rdi)\n"
        "ret\n"
        ".size tick, . - tick");

int main(int argc, char **argv)
{
    const int sharing = strcmp(argv[1], "shared") ? MAP_PRIVATE : MAP_SHARED;

    place = mmap(NULL, PAGE_MAX, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    *place = 1;
    ready(argc, argv);
    for (int i = 0; i < 5; i++)
        tick(place);
    tick(&(long){1});
    return *place != 1 << 5;
}
