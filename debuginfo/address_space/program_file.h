/* A program, library or kernel that is not running, at its file's own addresses. */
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

/* Fails unless it has debug info. Free `space` afterwards, whatever the result. */
MUST_USE struct error *program_open(struct module_cache *cache, const char *path,
                                    struct program *program);

/* Appends the function's code, with its clones and cold parts, in order; for NULL, all functions.
 */
MUST_USE struct error *program_find_functions(const struct program *program, const char *name,
                                              UT_array *functions);
