/* A scope is the place in a target where names are looked up and values are read. */
#pragma once

#include "debuginfo/address_space/address_space.h"

enum { FP_REGISTER_MAX = 16 };

/* Reads floating-point and vector registers by their DWARF number. `read` returns the register's
 * size, or 0 if it is unknown. */
struct fp_registers {
    size_t (*read)(const struct fp_registers *registers, unsigned column,
                   uint8_t bytes[FP_REGISTER_MAX]);
    void *context;
};

struct scope {
    struct address_space *space;
    const struct memory *memory;
    /* Those of a stopped thread, needed for its locals; may be NULL. */
    const struct registers *registers;
    bool is_return_address; /* the registers are those of an outer frame */
    unsigned inline_depth;  /* how many of the innermost inlined calls to leave out */
    const struct fp_registers *fp_registers; /* may be NULL */
    /* Pass 0; limits how many callers are searched for an argument's value. */
    unsigned callers_asked;
};
