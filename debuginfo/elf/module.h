/* A module is one ELF file: a program, a library or the vDSO. Nothing in it is parsed until it is
 * needed, and whatever these functions return lives as long as the module cache. They take
 * addresses as the file has them, so subtract the load bias from a target's address first. */
#pragma once

#include <elfutils/libdw.h>

#include "debuginfo/address_space/address_space.h"

struct loaded_module {
    struct module *module;
    uint64_t bias; /* the address in the target, minus the address in the file */
};

/* Sets `*modules` to the loaded modules in the dynamic linker's search order, with the executable
 * first, and returns their count. They are valid until the address space next changes. */
size_t address_space_modules(struct address_space *space, const struct loaded_module **modules);
/* Finds the module whose segments, including .bss, hold the target's `address`. */
bool address_space_module_at(struct address_space *space, uint64_t address,
                             struct loaded_module *loaded);
/* Finds the module's load bias. False if it is not loaded in this address space. */
bool address_space_module_bias(struct address_space *space, const struct module *module,
                               uint64_t *bias);

/* The path as the target sees it, without " (deleted)". */
const char *module_path(const struct module *module);
/* Whether `name` is the module's path, file name or soname, as in `libc.so.6:optind`. */
bool module_is_called(struct module *module, const char *name);
bool module_is_dynamic_linker(const struct module *module);

/* libelf's handle for the mapped file. NULL if the file is unreadable. */
Elf *module_elf(struct module *module);

struct tls_segment {
    uint64_t address, size, alignment;
};

/* Reads the PT_TLS segment. False if there is none. */
bool module_tls(struct module *module, struct tls_segment *tls);

/* The DWARF of the file or of its separate debug file, with any dwz file attached. NULL if there is
 * none. */
Dwarf *module_dwarf(struct module *module);
/* Location lists are large and seldom needed, so compressed ones read as empty until this has been
 * called. Call it before reading the location of a local variable or a frame base. Repeated calls
 * are cheap. */
void module_load_locations(struct module *module);
/* Whether the module has no DWARF, or lacks a .dwo file that some look-up has needed. */
bool module_lacks_debug_info(struct module *module);
/* Returns an ERROR_NOT_FOUND that says why the debug info is missing, and how to get it. */
MUST_USE struct error *module_missing_debug_info(struct module *module);

/* Finds the compilation unit that holds `address`. With split DWARF, that is the full unit and not
 * its skeleton. */
bool module_unit_at(struct module *module, uint64_t address, Dwarf_Die *unit);
/* Iterates over every compile, partial and type unit. `*cursor` starts as NULL. */
bool module_next_unit(struct module *module, Dwarf_CU **cursor, Dwarf_Die *unit);

/* Finds the function that holds `address`, ignoring any calls that are inlined into it. */
bool module_function_at(struct module *module, uint64_t address, Dwarf_Die *function);

enum { MODULE_MAX_SCOPES = 128 };

/* Fills in the blocks, inlined calls and function that hold `address`, innermost first, and then
 * the unit. Returns their count: 0 if no unit holds the address, and 1 if no function does. */
size_t module_scopes(struct module *module, uint64_t address, Dwarf_Die scopes[MODULE_MAX_SCOPES]);

/* Holds data that one part of debuginfo/ has computed and wants to keep. It starts zeroed.
 * `destroy`, if set, is called with `data` before the DWARF is closed. */
struct module_slot {
    void *data;
    void (*destroy)(void *data);
};

struct module_slot *module_types_slot(struct module *module);
