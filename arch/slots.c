/* Splits a range of bytes into the aligned pieces that hardware slots can watch. */
#include "arch/slots.h"

#include <sys/param.h>

uint64_t slots_cover(const struct arch *arch, uint64_t address, uint64_t size,
                     struct slot_range ranges[SLOTS_MAX])
{
    const uint64_t widest = MAX(arch->slots.max_size, 1);
    uint64_t count = 0;

    do {
        uint64_t piece = widest;

        while (piece && (piece > size || address % piece))
            piece /= 2;
        /* Once `ranges` is full only the count is needed, so whole slots are counted in one go. */
        const uint64_t alike = count >= SLOTS_MAX && piece == widest ? size / widest : 1;
        if (count < SLOTS_MAX)
            ranges[count] = (struct slot_range){address, piece};
        count += alike;
        address += alike * piece;
        size -= alike * piece;
    } while (size);
    return count;
}
