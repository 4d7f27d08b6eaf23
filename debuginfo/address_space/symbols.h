/* ELF symbols of a space, by name and by address. They need no DWARF. */
#pragma once

#include "debuginfo/address_space/address_space.h"

struct symbol {
    const char *name; /* demangled; lives as long as the module cache */
    struct module *module;
    uint64_t address; /* for a thread-local: its offset in the module's block */
    uint64_t size;
    bool is_global, is_function, is_thread_local;
    bool is_indirect; /* a function that only chooses the one to call */
    bool is_fragment; /* the cold part of a function, which is jumped to and never called */
};

/* How the message ends when the library that qualifies a name is missing. */
#define LIBRARY_NOT_LOADED " is not loaded yet"

/* `name` may be demangled or not, and qualified as `pool.c:limit` or `libc.so.6:optind`. A global
 * resolves as the dynamic linker binds it. Fails with ERROR_NOT_FOUND and near matches, or with
 * ERROR_INVALID and the qualified choices. */
MUST_USE struct error *symbols_find(struct address_space *space, const char *name,
                                    struct symbol *symbol);

/* Only the exact ELF name, with no search for debug files or near matches: quick to fail. */
bool symbols_find_exact(struct address_space *space, const char *name, struct symbol *symbol);

/* Whether `name` is surely a misspelling of a variable or, with `is_code`, of a function. */
bool symbols_is_slip(struct address_space *space, const char *name, bool is_code);

/* The symbol that holds `address`. */
bool symbols_at(struct address_space *space, uint64_t address, struct symbol *symbol);
