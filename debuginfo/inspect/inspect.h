/* Browsing the variables of one frame of a stopped thread, as a debugger's window does. */
#pragma once

#include <utstring.h>

#include "debuginfo/expr/expr.h"

/* It owns the variables that it gives, and is good until the thread runs. */
struct inspection;
struct operand;

struct variable {
    struct inspection *inspection;
    const char *name;       /* printable */
    const char *expression; /* that names it in this frame; NULL if none does */
    const struct type *type;
    const struct operand *operand;
    const struct variable *outer; /* for a base class or an anonymous member: what it is part of */
};

enum variable_group { GROUP_ARGUMENTS, GROUP_LOCALS, GROUP_GLOBALS, GROUP_REGISTERS, GROUP_COUNT };

/* Copies the scope, but not what that points to. */
NEVER_NULL struct inspection *inspection_new(const struct scope *scope);
void inspection_free(struct inspection *inspection);
DEFINE_CLEANUP(struct inspection *, inspection_free)

/* Appends each (as const struct variable *). The globals are those of the frame's source file. */
void inspection_list(struct inspection *inspection, enum variable_group group, UT_array *variables);
MUST_USE struct error *inspection_evaluate(struct inspection *inspection, const char *text,
                                           const struct variable **variable);
MUST_USE struct error *inspection_test(struct inspection *inspection, const char *condition,
                                       bool *holds);

/* As value_format, and what a string pointer or function pointer points to. */
MUST_USE struct error *variable_format(const struct variable *variable, bool in_hex,
                                       UT_string *out);

/* Elements, members, or what a pointer points to. `*is_array` says that they are elements. */
uint64_t variable_child_count(const struct variable *variable, bool *is_array);
NEVER_NULL const struct variable *variable_child(const struct variable *variable, uint64_t index);

/* Its bytes in the target, with an absolute address even for a thread-local. */
MUST_USE struct error *variable_object(const struct variable *variable, struct object *object);
/* What a pointer points to; for anything else, where it is. */
bool variable_memory(const struct variable *variable, uint64_t *address);

enum { ASSIGNMENT_MAX = 4096 };

/* What to write to the target. */
struct assignment {
    enum { ASSIGN_MEMORY, ASSIGN_REGISTER, ASSIGN_FP_REGISTER } kind;
    uint64_t where; /* an address, an index into the architecture's registers, or a DWARF column */
    uint8_t bytes[ASSIGNMENT_MAX]; /* in the target's order; all of a register */
    size_t size;
};

/* Works out how to give it the value of `text`. */
MUST_USE struct error *variable_assign(const struct variable *variable, const char *text,
                                       struct assignment *assignment);
