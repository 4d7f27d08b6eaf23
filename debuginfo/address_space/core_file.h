/* Core files of any supported architecture. */
#pragma once

#include "debuginfo/address_space/address_space.h"

struct core_thread {
    pid_t tid;
    int signal; /* that made the dump, or 0 */
    struct registers registers;
};

struct core;

/* `program` stands in for the executable that the core names. */
MUST_USE struct error *core_open(struct module_cache *cache, const char *path, const char *program,
                                 struct core **core);
void core_free(struct core *core);
DEFINE_CLEANUP(struct core *, core_free)
struct address_space *core_space(const struct core *core);
struct memory core_memory(const struct core *core);
size_t core_threads(const struct core *core, const struct core_thread **threads);
