/* C++'s virtual tables, which tell the real class of an object. */
#pragma once

#include "debuginfo/operand/operand.h"

struct vtable {
    uint64_t address, size; /* in the target */
    const struct type *class;
};

/* Whether objects of this class start with a pointer to a virtual table. */
bool vtable_is_pointed_to(const struct type *class);

/* Whether any loaded module has a virtual table for this class. */
bool vtable_exists(struct address_space *space, const struct type *class);

/* Appends (as struct vtable) the tables that `pointer` may lead into. If the context evaluates at
 * once, that is the one that it leads into now. For a condition, it is every table of the program
 * and of `home`. Tables whose class has no debug info are left out. */
void vtable_candidates(const struct context *context, const struct ir_node *pointer,
                       struct module *home, UT_array *tables);
