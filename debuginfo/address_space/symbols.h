/* Finds the ELF symbols of an address space by name or by address. This needs no DWARF. */
#pragma once

#include "debuginfo/address_space/address_space.h"

struct symbol {
    const char *name; /* demangled; lives as long as the module cache */
    struct module *module;
    uint64_t address; /* for a thread-local: its offset in the module's block */
    uint64_t size;
    bool is_global, is_function, is_thread_local;
    bool is_indirect; /* an ifunc: its code only chooses the function to call */
    bool is_fragment; /* the cold part of a function, which is jumped to and never called */
};

/* How the message ends when the library that qualifies a name is missing. */
#define LIBRARY_NOT_LOADED " is not loaded yet"

/* Finds a symbol. `name` may be mangled or not, and may be qualified, as in `pool.c:limit` or
 * `libc.so.6:optind`. A global resolves as it does for the dynamic linker. Fails with
 * ERROR_NOT_FOUND and some suggestions, or with ERROR_INVALID and the choices if the name is
 * ambiguous. */
MUST_USE struct error *symbols_find(struct address_space *space, const char *name,
                                    struct symbol *symbol);

/* Finds a symbol by its exact ELF name. It opens no debug files and makes no suggestions, so it
 * fails quickly. */
bool symbols_find_exact(struct address_space *space, const char *name, struct symbol *symbol);

/* Whether `name` is almost certainly a typo for some variable or, with `is_code`, for some
 * function. */
bool symbols_is_typo(struct address_space *space, const char *name, bool is_code);

/* Finds the symbol that holds `address`. */
bool symbols_at(struct address_space *space, uint64_t address, struct symbol *symbol);
