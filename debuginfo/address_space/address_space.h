/* A target's address space: which ELF file is mapped where. A file is opened when it is mapped and
 * parsed when it is first needed, so look-ups still work after the target has exited. All addresses
 * here are the target's, with the load bias applied. */
#pragma once

#include "arch/arch.h"
#include "base/proc.h"

/* Holds the parsed ELF files, which the address spaces of related processes share. It must outlive
 * them. */
struct module_cache;
struct module;
struct address_space;

struct module_cache *module_cache_new(void);
void module_cache_free(struct module_cache *cache);
DEFINE_CLEANUP(struct module_cache *, module_cache_free)
/* Any look-up may download debug info, and then prints its progress on standard error. This sends
 * each such line to `tell` instead, which must not look anything up itself. */
void module_cache_on_download(struct module_cache *cache,
                              void (*tell)(void *context, const char *message), void *context);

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

/* While `skip` is set, a failed look-up does not name the Debian package that has the debug info.
 * Finding that package reads all of dpkg's lists, which is wasted on an error that nobody will
 * see. */
void address_space_skip_advice(struct address_space *space, bool skip);

/* Reads code from the mapped files, so breakpoints in the target do not show. */
struct memory address_space_code(struct address_space *space);
/* For a process whose /proc/PID/mem we may not open. `memory` must outlive the space. */
void space_use_memory(struct address_space *space, struct memory memory);
/* The target's memory as it is now, or the core file's. Each read of a process opens it anew. */
struct memory address_space_memory(const struct address_space *space);
/* Finds an address at or below `pc` that is known to start an instruction, from which decoding
 * forwards reaches `pc`. */
bool address_space_instruction_boundary(struct address_space *space, uint64_t pc, uint64_t *start);
