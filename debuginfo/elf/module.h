/* One ELF file, for use inside debuginfo/. Nothing is parsed before it is asked for, and what is
 * returned lives as long as the module cache. A `module_` function takes the file's own addresses:
 * subtract the load bias from the target's first. */
#pragma once

#include <elfutils/libdw.h>

#include "debuginfo/address_space/address_space.h"

struct loaded_module {
    struct module *module;
    uint64_t bias; /* the target's address, less the file's */
};

/* In the dynamic linker's search order, executable first. Valid until the space next changes. */
size_t address_space_modules(struct address_space *space, const struct loaded_module **modules);
/* The module whose image, .bss included, holds the target's `address`. */
bool address_space_module_at(struct address_space *space, uint64_t address,
                             struct loaded_module *loaded);
/* False if the module is not loaded in this space. */
bool address_space_module_bias(struct address_space *space, const struct module *module,
                               uint64_t *bias);

/* As the target sees it, without " (deleted)". */
const char *module_path(const struct module *module);
/* Whether a qualifier, as in `libc.so.6:optind`, means this module: its file name or soname. */
bool module_is_called(struct module *module, const char *name);
bool module_is_dynamic_linker(const struct module *module);

/* The mapped file. NULL if it is unreadable. */
Elf *module_elf(struct module *module);

struct tls_segment {
    uint64_t address, size, alignment;
};

/* PT_TLS. False if there is none. */
bool module_tls(struct module *module, struct tls_segment *tls);

/* From the file itself or its separate debug file, with any dwz file attached. NULL if none. */
Dwarf *module_dwarf(struct module *module);
/* Location lists are large and seldom needed, so they read as empty until this has been called.
 * Call it before reading the location or frame base of anything local. Cheap when repeated. */
void module_load_locations(struct module *module);
/* All of it, or a .dwo file that a look-up has needed. */
bool module_lacks_debug_info(struct module *module);
/* ERROR_NOT_FOUND: says so, and how to get it. */
MUST_USE struct error *module_missing_debug_info(struct module *module);

/* Units are those with the contents: a split DWARF skeleton gives way to its .dwo unit. */
bool module_unit_at(struct module *module, uint64_t address, Dwarf_Die *unit);
/* Every compile, partial and type unit of the main file in turn. `*cursor` starts as NULL. */
bool module_next_unit(struct module *module, Dwarf_CU **cursor, Dwarf_Die *unit);

/* The one that is not inlined. */
bool module_function_at(struct module *module, uint64_t address, Dwarf_Die *function);

enum { MODULE_MAX_SCOPES = 128 };

/* The concrete blocks, inlined calls and function that hold `address`, innermost first, and then
 * the unit. Returns how many: 0 if no unit holds it, 1 if only a unit does. */
size_t module_scopes(struct module *module, uint64_t address, Dwarf_Die scopes[MODULE_MAX_SCOPES]);

/* Where the code for types keeps what it has worked out about a module. It starts zeroed.
 * `destroy`, if set, is called with `data` before the module's DWARF is closed. */
struct module_slot {
    void *data;
    void (*destroy)(void *data);
};

struct module_slot *module_types_slot(struct module *module);
