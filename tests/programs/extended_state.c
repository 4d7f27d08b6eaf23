/* Puts known values into registers that lie at other offsets of the XSAVE area on each kind of CPU,
 * traps, and prints what they hold afterwards. The argument names the CPU feature, or is "none". */
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    unsigned long first = 0, second[8] = {0};

    if (argc > 1 && !strcmp(argv[1], "pku"))
        __asm__ volatile("wrpkru; int3; rdpkru" : "=a"(first) : "a"(0x1230), "c"(0), "d"(0));
    else if (argc > 1 && !strcmp(argv[1], "none"))
        __asm__ volatile("int3");
    else
        __asm__ volatile("kmovw %k2, %%k1; vpbroadcastq %2, %%zmm16; vpbroadcastq %2, %%zmm3; int3;"
                         "kmovw %%k1, %k0; vmovdqu64 %%zmm16, %1"
                         : "=r"(first), "=m"(second)
                         : "r"(0x1230L)
                         : "xmm3");
    printf("holds %#lx %#lx\n", first, second[7]);
}
