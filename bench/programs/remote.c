/* A block of memory for a debugger to read, and a line that is a loop for it to step over. */
#include <stdint.h>

uint8_t block[64 << 20];

static void spin(void)
{
    /* clang-format off */
    for (volatile int i = 0; i < 1000; i++) continue;
    /* clang-format on */
}

int main(void)
{
    /* Half is left as zeros, which the protocol compresses. */
    for (uint32_t i = 0; i < sizeof block / 2; i++)
        block[i] = i * 2654435761U >> 24;
    spin();
    return 0;
}
