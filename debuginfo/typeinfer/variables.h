/* What DWARF says of one function: where its variables are, and what its calls return. */
#pragma once

#include "debuginfo/types/type.h"

enum binding_kind {
    BINDING_VALUE,  /* the value is the register plus `offset` */
    BINDING_MEMORY, /* it is stored at that address */
    BINDING_HOME,   /* the register is its own, but holds other values while it is not needed */
};

enum { BINDING_CFA = ARCH_MAX_REGISTERS };

/* Where a variable, or a piece of it, is over a range of code. */
struct binding {
    uint64_t start, end;
    enum binding_kind kind;
    int8_t base;       /* a register, or BINDING_CFA */
    bool is_resident;  /* it has no other place */
    bool is_outermost; /* its scope is the whole function */
    int64_t offset;
    const struct type *type;
    const char *name;
    uint64_t piece_offset, piece_size;
};

/* Appends struct binding. Inner scopes come after outer ones. */
void variables_read(const struct arch *arch, struct module *module, Dwarf_Die *function,
                    UT_array *bindings);

/* The types of the first parameters, as long as each is passed in one word. Returns how many. */
size_t variables_word_parameters(const struct arch *arch, struct name_index *name_index,
                                 Dwarf_Die *function, const struct type **types, size_t most);
