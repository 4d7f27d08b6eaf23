/* Evaluates C expressions against a target's debug info, to find what to watch and to compile
 * conditions. */
#pragma once

#include "arch/condition.h"
#include "debuginfo/operand/scope.h"
#include "debuginfo/types/object.h"

/* These check only the syntax, so that a typing mistake is caught before a program is started. */
MUST_USE struct error *expr_check_object(const char *text);
MUST_USE struct error *expr_check_condition(const char *text);

/* Finds the bytes that `text` names. It is ADDRESS, ADDRESS/SIZE, SYMBOL, SYMBOL+OFFSET/SIZE or a C
 * expression.
 *
 * ERROR_NOT_FOUND means that a library which is loaded later may define the name. ERROR_UNAVAILABLE
 * means one of two things. Either a pointer on the way is null or unreadable, and
 * `object->pointers` lists those read so far. Or thread-local storage is not set up yet, and
 * `object->is_thread_local` is set. */
MUST_USE struct error *expr_find_object(const struct scope *scope, const char *text,
                                        struct object *object);

/* Compiles a condition to bytecode. For a watch, `watched` gives `old` and `new` their type, `pc`
 * is 0, and local variables are those of `scope`. For a breakpoint, `watched` is NULL, and local
 * variables are those at `pc`, read from the registers at each hit. */
MUST_USE struct error *expr_compile_condition(const struct scope *scope, const char *text,
                                              const struct object *watched, uint64_t pc,
                                              struct condition *condition);

/* Finds the address, in the scope's thread, of the thread-local at `offset` in a module's TLS
 * block. */
MUST_USE struct error *expr_thread_local_address(const struct scope *scope, struct module *module,
                                                 uint64_t offset, uint64_t *address);

/* Returns the name of the variable, member or element at the object's bytes, such as "cfg.limit" or
 * "buf+3", or NULL. The caller frees it. If the bytes are exactly one of those, it also sets
 * `object->type`. */
char *expr_name_object(struct address_space *space, struct object *object);
