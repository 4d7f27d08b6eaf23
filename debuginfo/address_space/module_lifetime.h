/* How long a module stays, and whether more may come: from the dynamic sections. */
#pragma once

#include "debuginfo/address_space/address_space.h"

enum tenure {
    TENURE_PROGRAM,    /* the executable, or no module at all */
    TENURE_PERMANENT,  /* the executable needs it, directly or not */
    TENURE_UNLOADABLE, /* dlclose may take it away */
};

/* `module` may be NULL. */
enum tenure linking_tenure(struct space *space, const struct module *module);
enum tenure linking_tenure_at(struct space *space, uint64_t address);
/* True for NULL. */
bool linking_is_loaded(struct space *space, const struct module *module);

/* Whether any module imports one of `names`, which end with NULL. */
bool linking_imports(struct space *space, const char *const *names);
/* Whether any module imports dlopen. What the C library loads for itself does not count. */
bool linking_may_load_more(struct space *space);

/* A symbol of the one module at `module_address`, whatever others define under that name. */
bool linking_find_own(struct space *space, uint64_t module_address, const char *name,
                      uint64_t *address);
