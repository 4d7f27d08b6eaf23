/* Finds what a module has at fixed addresses: variables, thread-locals and GOT entries. Each index
 * is built when it is first needed. Addresses are those in the file. */
#pragma once

#include "debuginfo/typeinfer/abstract_value.h"

struct statics;

NEVER_NULL struct statics *statics_new(const struct arch *arch, struct module *module);
void statics_free(struct statics *statics);

/* Fills in the registers that have one value throughout the module, such as the thread pointer.
 * Returns a bit for each of them. */
uint64_t statics_fixed_registers(struct statics *statics,
                                 struct abstract_value values[ARCH_MAX_REGISTERS]);

/* Whether a constant in the code is an address. In position-independent code it never is. */
bool statics_is_address(const struct statics *statics, uint64_t constant);

/* Finds the variable at a static or thread-local address. */
bool statics_find(struct statics *statics, const struct abstract_value *address,
                  struct enclosing_variable *holder);
/* Whether the address is that of the stack protector's reference value. */
bool statics_is_canary(struct statics *statics, const struct abstract_value *address);

/* Describes the GOT entry at `address`: its contents, whose `type` is the entry's type, and its
 * symbol. False if the address is not in the GOT. */
bool statics_table_entry(struct statics *statics, uint64_t address, struct abstract_value *content,
                         const char **symbol);
/* The symbol that the GOT entry at `address` is relocated with, or NULL. This needs no DWARF. */
const char *statics_table_symbol(struct statics *statics, uint64_t address);
/* Computes what __tls_get_addr returns for the GOT entry `entry`. With `by_descriptor`, it is the
 * function of a TLS descriptor instead. False if the entry is not of that kind. */
bool statics_thread_call(struct statics *statics, const struct abstract_value *entry,
                         bool by_descriptor, struct abstract_value *result);

/* A pointer type that lives as long as the module. */
const struct type *statics_pointer_to(struct statics *statics, const struct type *target);
/* The definition of a struct that is only declared, or else `type`. */
const struct type *statics_complete(struct statics *statics, const struct type *type);
