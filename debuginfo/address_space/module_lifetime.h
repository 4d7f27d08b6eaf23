/* Tells how long a module stays loaded, and whether the target may load more. */
#pragma once

#include "debuginfo/address_space/address_space.h"

enum module_lifetime {
    LIFETIME_PROGRAM,    /* the executable, or no module at all */
    LIFETIME_PERMANENT,  /* a direct or indirect dependency of the executable */
    LIFETIME_UNLOADABLE, /* dlclose may unload it */
};

/* The lifetime of `module`, which may be NULL, or of the module at `address`. */
enum module_lifetime module_lifetime_of(struct address_space *space, const struct module *module);
enum module_lifetime module_lifetime_at(struct address_space *space, uint64_t address);
/* Whether the module is still mapped. True if `module` is NULL. */
bool module_is_loaded(struct address_space *space, const struct module *module);

/* Whether any module imports one of `names`, a list that ends with NULL. */
bool modules_import(struct address_space *space, const char *const *names);
/* Whether any module imports dlopen or dlmopen. The C library's internal loading, such as of NSS
 * modules, does not count. */
bool modules_may_dlopen(struct address_space *space);
