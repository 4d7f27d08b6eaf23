/* arm64 instructions that touch several watched members at once, or pass them closely. */
#include "../cases/case.h"

struct {
    long below, first, second, above;
} row __attribute__((aligned(2048)));

int main(int argc, char **argv)
{
    ready(argc, argv);
#ifdef __aarch64__
    long *cursor = &row.first, spare;

    __asm__ volatile("stp %1, %2, [%0]\n"  /* both change */
                     "stp %1, %2, [%0]\n"  /* neither does */
                     "str %2, [%0, #-8]\n" /* a neighbour */
                     "stp %1, %1, [%0, #-8]\n"
                     "str %1, [%0, #8]\n"
                     "movi v0.2d, #-1\n"
                     "str q0, [%0]\n"
                     "str %2, [%0], #8\n"
                     "sub %0, %0, #8\n"
                     : "+r"(cursor)
                     : "r"(1L), "r"(2L)
                     : "v0", "memory");
    __asm__ volatile("ldp %0, %1, [%0]" : "+r"(cursor), "=r"(spare) : : "memory");
    __asm__ volatile("dc zva, %0" : : "r"(&row) : "memory");
#endif
    return row.first || row.second;
}
