/* Lists the relocations that the dynamic linker applies. Addresses are those in the file. */
#pragma once

#include "debuginfo/elf/image.h"

struct relocation {
    uint64_t address;
    uint32_t type;
    bool is_defined;
    uint64_t value;     /* the symbol's value plus the addend */
    const char *symbol; /* or NULL */
};

/* Calls `visit` for each relocation until it returns true, and returns whether it did. Packed
 * relative relocations (RELR) are left out. */
bool relocations_visit(const struct image *image,
                       bool (*visit)(const struct relocation *relocation, void *context),
                       void *context);
