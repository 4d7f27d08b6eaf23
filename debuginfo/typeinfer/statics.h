/* What a module has at fixed addresses: variables, thread-locals and the GOT. Each index is made
 * when it is first needed. Addresses are the file's own. */
#pragma once

#include "debuginfo/typeinfer/abstract_value.h"

struct statics;

NEVER_NULL struct statics *statics_new(const struct arch *arch, struct module *module);
void statics_free(struct statics *statics);

/* What registers hold throughout the module: a bit for each that is set in `facts`. */
uint64_t statics_fixed_registers(struct statics *statics,
                                 struct abstract_value facts[ARCH_MAX_REGISTERS]);

/* Whether a constant in the code is an address. Position-independent code has none such. */
bool statics_is_address(const struct statics *statics, uint64_t constant);

/* The variable at a static or thread-local address. */
bool statics_find(struct statics *statics, const struct abstract_value *address,
                  struct holder *holder);
bool statics_is_canary(struct statics *statics, const struct abstract_value *address);

/* False if `address` is not in the GOT. `content->type` is then the entry's type. */
bool statics_table_entry(struct statics *statics, uint64_t address, struct abstract_value *content,
                         const char **symbol);
/* Only the symbol that such an entry is relocated with, or NULL. It needs no DWARF. */
const char *statics_table_symbol(struct statics *statics, uint64_t address);
/* What __tls_get_addr, or with `by_descriptor` a descriptor's function, makes of a GOT entry. */
bool statics_thread_call(struct statics *statics, const struct abstract_value *entry,
                         bool by_descriptor, struct abstract_value *result);

const struct type *statics_pointer_to(struct statics *statics, const struct type *target);
/* The definition of a struct that is only declared, or else `type`. */
const struct type *statics_complete(struct statics *statics, const struct type *type);
