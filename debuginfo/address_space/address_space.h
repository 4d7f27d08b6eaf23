/* A target's address space: which ELF file is mapped where. A file is opened when it is mapped and
 * parsed when it is first needed, so look-ups still work after the target has exited. All addresses
 * here are the target's, with the load bias applied. */
#pragma once

#include "debuginfo/elf/module.h"

struct address_space;

/* Makes an empty address space. `proc_dir` is the target's /proc/PID, and is duplicated. Pass -1
 * for a core file or a file without a process. `cache` must outlive the result. */
struct address_space *address_space_new(struct module_cache *cache, const struct arch *arch,
                                        int proc_dir);
void address_space_free(struct address_space *space);
DEFINE_CLEANUP(struct address_space *, address_space_free)
const struct arch *address_space_arch(const struct address_space *space);

/* Adds a mapping, which replaces whatever it overlaps. For a library that is loaded later, it is
 * enough to pass its executable mappings. */
void address_space_map(struct address_space *space, const struct mapping *mapping);
/* Updates the address space from /proc/PID/maps. Changes nothing if the target has exited. */
void address_space_reload(struct address_space *space);
/* A counter that changes whenever an address may have come to mean something else. It does not
 * change when code is only added. */
uint64_t address_space_generation(const struct address_space *space);

/* Sets `*modules` to the loaded modules in the dynamic linker's search order, with the executable
 * first, and returns their count. They are valid until the address space next changes. */
size_t address_space_modules(struct address_space *space, const struct loaded_module **modules);
/* Finds the module whose segments, including .bss, hold the target's `address`. */
bool address_space_module_at(struct address_space *space, uint64_t address,
                             struct loaded_module *loaded);
/* Finds the module's load bias. False if it is not loaded in this address space. */
bool address_space_module_bias(struct address_space *space, const struct module *module,
                               uint64_t *bias);

/* While `skip` is set, a failed look-up does not name the Debian package that has the debug info.
 * Finding that package reads all of dpkg's lists, which is wasted on an error that nobody will
 * see. */
void address_space_skip_package_hint(struct address_space *space, bool skip);

/* Reads code from the mapped files, so breakpoints in the target do not show. */
struct memory address_space_code(struct address_space *space);
/* Reads the target through `memory`, for a process whose /proc/PID/mem we may not open. It must
 * outlive the address space. */
void address_space_use_memory(struct address_space *space, struct memory memory);
