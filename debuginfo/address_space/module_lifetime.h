/* How long a module stays, and whether more may come: from the dynamic sections. */
#pragma once

#include "debuginfo/address_space/address_space.h"

enum module_lifetime {
    LIFETIME_PROGRAM,    /* the executable, or no module at all */
    LIFETIME_PERMANENT,  /* the executable needs it, directly or not */
    LIFETIME_UNLOADABLE, /* dlclose may take it away */
};

/* `module` may be NULL. */
enum module_lifetime module_lifetime_of(struct address_space *space, const struct module *module);
enum module_lifetime module_lifetime_at(struct address_space *space, uint64_t address);
/* True for NULL. */
bool module_is_loaded(struct address_space *space, const struct module *module);

/* Whether any module imports one of `names`, which end with NULL. */
bool modules_import(struct address_space *space, const char *const *names);
/* Whether any module imports dlopen. What the C library loads for itself does not count. */
bool modules_may_dlopen(struct address_space *space);

/* A symbol of the one module at `module_address`, whatever others define under that name. */
bool module_find_own_symbol(struct address_space *space, uint64_t module_address, const char *name,
                            uint64_t *address);
