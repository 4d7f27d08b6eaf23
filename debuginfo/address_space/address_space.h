/* A target's address space: which file is mapped where, and what its addresses are called.
 * Files are opened when they are mapped, and parsed when first needed, so everything here still
 * works after the target has gone. Addresses are the target's, with the load bias applied. */
#pragma once

#include "arch/arch.h"
#include "base/proc.h"

/* Parsed files, shared by the spaces of related processes. It outlives them. */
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

/* `proc_dir` is the target's /proc/PID, which is duplicated; -1 for a core file or a plain file. */
struct address_space *address_space_new(struct module_cache *cache, const struct arch *arch,
                                        int proc_dir);
void address_space_free(struct address_space *space);
DEFINE_CLEANUP(struct address_space *, address_space_free)
const struct arch *address_space_arch(const struct address_space *space);

/* Replaces whatever it overlaps. For later libraries, only the executable mappings may be given. */
void address_space_map(struct address_space *space, const struct mapping *mapping);
/* Makes the space equal to /proc/PID/maps as it is now. Changes nothing if the target has gone. */
void address_space_reload(struct address_space *space);
/* Changes whenever an address may have got another meaning, and not when code is only added. */
uint64_t address_space_generation(const struct address_space *space);

/* While set, a failed look-up does not name the package with the debug info. Finding that reads
 * all of dpkg's lists, which is wasted on a failure that nobody will see. */
void address_space_skip_advice(struct address_space *space, bool skip);

/* Code as the mapped files have it. */
struct memory address_space_code(struct address_space *space);
/* For a process whose /proc/PID/mem we may not open. `memory` must outlive the space. */
void space_use_memory(struct address_space *space, struct memory memory);
/* The target's memory as it is now, or the core file's. Each read of a process opens it anew. */
struct memory address_space_memory(const struct address_space *space);
/* The nearest address at or below `pc` that is known to start an instruction of the same code. */
bool address_space_instruction_boundary(struct address_space *space, uint64_t pc, uint64_t *start);
