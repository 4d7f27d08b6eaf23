/* Opens core files of any supported architecture. */
#pragma once

#include "debuginfo/address_space/address_space.h"
#include "debuginfo/elf/image.h"

struct core_thread {
    pid_t tid;
    int signal; /* the signal that caused the dump, or 0 */
    struct registers registers;
};

struct core;

/* Opens the core file at `path`. `program` is the executable to use in place of the one that the
 * core file names. The caller frees `*core` with core_free. */
MUST_USE struct error *core_open(struct module_cache *cache, const char *path, const char *program,
                                 struct core **core);
void core_free(struct core *core);
DEFINE_CLEANUP(struct core *, core_free)
/* The address space, memory and threads of the dumped process. They all belong to `core`. */
struct address_space *core_space(const struct core *core);
struct memory core_memory(const struct core *core);
size_t core_threads(const struct core *core, const struct core_thread **threads);
/* Returns 0 if the file does not say. */
pid_t core_pid(const struct core *core);
/* The siginfo_t of the signal that caused the dump. It is empty if the file has none. */
struct span core_siginfo(const struct core *core);
