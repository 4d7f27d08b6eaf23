/* A module is one ELF file: a program, a library or the vDSO. Nothing in it is parsed until it is
 * needed, and whatever these functions return lives as long as the module cache. They take
 * addresses as the file has them, so subtract the load bias from a target's address first. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/arch.h"
#include "base/proc.h"

/* Holds the parsed ELF files, which the address spaces of related processes share. It must outlive
 * them. */
struct module_cache;
struct module;

struct module_cache *module_cache_new(void);
void module_cache_free(struct module_cache *cache);
DEFINE_CLEANUP(struct module_cache *, module_cache_free)
/* Any look-up may download debug info, and then prints its progress on standard error. This sends
 * each such line to `tell` instead, which must not look anything up itself. */
void module_cache_on_download(struct module_cache *cache,
                              void (*tell)(void *context, const char *message), void *context);

struct loaded_module {
    struct module *module;
    uint64_t bias; /* the address in the target, minus the address in the file */
};

/* The path as the target sees it, without " (deleted)". */
const char *module_path(const struct module *module);
/* Whether `name` is the module's path, file name or soname, as in `libc.so.6:optind`. */
bool module_is_called(struct module *module, const char *name);
/* Whether Go's linker made it. */
bool module_is_go(const struct module *module);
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

/* Holds data that one part of debuginfo/ has computed and wants to keep. It starts zeroed.
 * `destroy`, if set, is called with `data` before the DWARF is closed. */
struct cached_part {
    void *data;
    void (*destroy)(void *data);
};

struct cached_part *module_name_index_cache(struct module *module);
