/* What the dynamic linker fills in. Addresses are the file's own. */
#pragma once

#include "debuginfo/elf/image.h"

struct relocation {
    uint64_t address;
    uint32_t type;
    bool is_defined;
    uint64_t value;     /* the symbol's, plus the addend */
    const char *symbol; /* or NULL */
};

/* Until `visit` returns true, and returns whether it did. Packed relative ones are left out. */
bool relocations_visit(const struct image *image,
                       bool (*visit)(const struct relocation *relocation, void *context),
                       void *context);
