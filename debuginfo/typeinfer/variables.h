/* Reads from DWARF where the variables of one function are. */
#pragma once

#include "debuginfo/types/type.h"

enum location_kind {
    LOCATION_VALUE,  /* the value is the register plus `offset` */
    LOCATION_MEMORY, /* the variable is in memory, at the register plus `offset` */
    LOCATION_HOME, /* the variable usually has the register, which may hold other values at times */
};

enum { LOCATION_CFA = ARCH_MAX_REGISTERS };

/* Where a variable, or a piece of it, is over a range of code. */
struct variable_location {
    uint64_t start, end;
    enum location_kind kind;
    int8_t base;          /* a register, or LOCATION_CFA */
    bool has_fixed_place; /* this is its only location */
    bool is_outermost;    /* its scope is the whole function */
    int64_t offset;
    const struct type *type;
    const char *name;
    uint64_t piece_offset, piece_size;
};

/* Appends the locations of all the function's variables. Inner scopes come after outer ones. */
void variables_read(const struct arch *arch, struct module *module, Dwarf_Die *function,
                    UT_array *locations);

/* Fills in the types of the leading parameters, up to the first that is not passed in one word.
 * Returns their count. */
size_t variables_word_parameters(const struct arch *arch, struct name_index *name_index,
                                 Dwarf_Die *function, const struct type **types, size_t most);
