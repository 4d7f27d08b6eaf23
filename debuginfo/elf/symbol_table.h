/* The ELF symbols of one module, which owns them. Addresses are those in the file. */
#pragma once

#include "debuginfo/elf/module.h"

struct elf_symbol {
    const char *name;  /* as in the file, where it may end in @VERSION */
    const char *shown; /* caches the result of elf_symbol_name */
    const char *file;  /* the source file of a local, or NULL */
    uint64_t address, size;
    uint8_t type;        /* STT_FUNC and so on; a label in code counts as a function */
    uint8_t local_entry; /* how many bytes of the function calls from its own module skip */
    bool is_global, is_weak;
    bool is_old_version; /* an old symbol version, kept for programs that were linked against it */
    bool is_protected;   /* another module's definition cannot interpose on it */
};

enum symbol_source {
    SYMBOLS_EXPORTED, /* .dynsym */
    SYMBOLS_OWN,      /* .symtab */
    SYMBOLS_SEPARATE, /* where the module has no .symtab: that of its debug file or .gnu_debugdata
                       */
    SYMBOLS_SOURCE_COUNT,
};

/* Returns an array of struct elf_symbol: those of one table that are defined and have an
 * address. */
NEVER_NULL UT_array *module_symbols(struct module *module, enum symbol_source source);
/* Finds a symbol by its exact name, ignoring its version, or returns NULL. It prefers a global, and
 * opens no separate debug file. */
struct elf_symbol *module_symbol_named(struct module *module, const char *name);
/* The symbol that holds `address`, or NULL. */
struct elf_symbol *module_symbol_at(struct module *module, uint64_t address);

/* The symbol's name, demangled and without its version. */
const char *elf_symbol_name(struct module *module, struct elf_symbol *symbol);
bool elf_symbol_is_function(const struct elf_symbol *symbol);
