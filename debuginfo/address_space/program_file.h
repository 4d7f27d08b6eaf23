/* Opens a program, library or kernel that is not running. Addresses are those in the file. */
#pragma once

#include "debuginfo/address_space/address_space.h"

struct program {
    struct address_space *space;
    struct module *module;
};

struct program_function {
    const char *name; /* demangled */
    uint64_t start, end;
};

/* Opens the file, and fails unless it has debug info. The caller frees `program->space`, even after
 * a failure. */
MUST_USE struct error *program_open(struct module_cache *cache, const char *path,
                                    struct program *program);

/* Appends (as struct program_function) the function `name` with its clones and cold parts, in
 * address order. If `name` is NULL, it appends every function. */
MUST_USE struct error *program_find_functions(const struct program *program, const char *name,
                                              UT_array *functions);
