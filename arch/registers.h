/* Holds the values of a thread's general registers, for any architecture. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { ARCH_MAX_REGISTERS = 48, REGISTER_NONE = -1 };

#define REGISTER_BIT(index) (UINT64_C(1) << (index))

struct register_info {
    const char *name;
    int16_t dwarf;  /* column, or -1 */
    bool preserved; /* a call leaves it as it was */
    bool internal;  /* the kernel's bookkeeping and segment selectors: not shown with hits */
};

/* The values are in the order of the architecture's table of registers. */
struct registers {
    uint64_t known; /* a bit per register */
    uint64_t value[ARCH_MAX_REGISTERS];
};

static inline bool register_known(const struct registers *registers, int index)
{
    return index >= 0 && (registers->known & REGISTER_BIT(index));
}

static inline void register_set(struct registers *registers, int index, uint64_t value)
{
    registers->value[index] = value;
    registers->known |= REGISTER_BIT(index);
}

static inline bool registers_equal(const struct registers *a, const struct registers *b)
{
    for (int i = 0; i < ARCH_MAX_REGISTERS; i++)
        if (register_known(a, i) && register_known(b, i) && a->value[i] != b->value[i])
            return false;
    return true;
}
