/* One module's ELF symbols. Addresses are the file's own. */
#pragma once

#include "debuginfo/elf/module.h"

struct elf_symbol {
    const char *name;  /* as in the file, where it may end in @VERSION */
    const char *shown; /* see elf_symbol_name */
    const char *file;  /* the source file of a local, or NULL */
    uint64_t address, size;
    uint8_t type;        /* STT_FUNC and so on; a label in code counts as a function */
    uint8_t local_entry; /* how far into a function its own module's calls go */
    bool is_global, is_weak;
    bool is_old_version; /* kept for programs that were linked long ago */
    bool is_protected;   /* its own module's uses cannot be bound to another's */
};

enum symbol_source {
    SYMBOLS_EXPORTED, /* .dynsym */
    SYMBOLS_OWN,      /* .symtab */
    SYMBOLS_SEPARATE, /* where the module has no .symtab: that of its debug file or .gnu_debugdata
                       */
    SYMBOLS_SOURCE_COUNT,
};

/* Of struct elf_symbol: those that are defined and have an address. */
NEVER_NULL UT_array *module_symbols(struct module *module, enum symbol_source source);
/* By its whole name, less the version, in the mapped file alone. Prefers a global. */
struct elf_symbol *module_symbol_named(struct module *module, const char *name);
struct elf_symbol *module_symbol_at(struct module *module, uint64_t address);

/* Demangled, and without a version. */
const char *elf_symbol_name(struct module *module, struct elf_symbol *symbol);
bool elf_symbol_is_function(const struct elf_symbol *symbol);
