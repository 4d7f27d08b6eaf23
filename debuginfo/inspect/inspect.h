/* Browses the variables of one frame of a stopped thread, for the variables window of an IDE. */
#pragma once

#include <utstring.h>

#include "debuginfo/expr/expr.h"

/* An inspection owns the variables that it returns. It is valid until the thread runs again. */
struct inspection;
struct node_walk;
struct operand;

struct variable {
    struct inspection *inspection;
    const char *name;       /* escaped for display */
    const char *expression; /* an expression for it in this frame, or NULL if there is none */
    const struct type *type;
    const struct operand *operand;
    const struct variable *outer; /* for a base class or an anonymous member: what it is part of */
    bool is_raw; /* its children are its members, even if it is of a library type */
    struct node_walk
        *walk; /* for a list, tree or hash table: how far its children have been read */
};

enum variable_group { GROUP_ARGUMENTS, GROUP_LOCALS, GROUP_GLOBALS, GROUP_REGISTERS, GROUP_COUNT };

/* Copies the scope, but not what the scope points to, which must outlive the inspection. */
NEVER_NULL struct inspection *inspection_new(const struct scope *scope);
void inspection_free(struct inspection *inspection);
DEFINE_CLEANUP(struct inspection *, inspection_free)

/* Appends (as const struct variable *) the variables of a group. The globals are those of the
 * frame's source file. */
void inspection_list(struct inspection *inspection, enum variable_group group, UT_array *variables);
MUST_USE struct error *inspection_evaluate(struct inspection *inspection, const char *text,
                                           const struct variable **variable);
MUST_USE struct error *inspection_test(struct inspection *inspection, const char *condition,
                                       bool *holds);

/* Appends the value as value_format does, followed by the string or the symbol that a pointer
 * points to. */
MUST_USE struct error *variable_format(const struct variable *variable, bool in_hex,
                                       UT_string *out);

/* The children are an array's elements, a struct's members, or what a pointer points to. Sets
 * `*is_array` if they are elements. */
uint64_t variable_child_count(const struct variable *variable, bool *is_array);
NEVER_NULL const struct variable *variable_child(const struct variable *variable, uint64_t index);

/* If the children are the elements or the content of a library type, returns one more child, whose
 * own children are the members. Otherwise NULL. */
const struct variable *variable_raw(const struct variable *variable);

/* Finds the variable's bytes in the target. The address is absolute, even for a thread-local. */
MUST_USE struct error *variable_object(const struct variable *variable, struct object *object);
/* For a pointer, finds the address that it holds. For anything else, finds its own address. */
bool variable_memory(const struct variable *variable, uint64_t *address);

enum { ASSIGNMENT_MAX = 4096 };

/* A write to the target's memory or registers. */
struct assignment {
    enum { ASSIGN_MEMORY, ASSIGN_REGISTER, ASSIGN_FP_REGISTER } kind;
    uint64_t where; /* an address, an index into the architecture's registers, or a DWARF column */
    /* In the target's byte order; for a register, all of its bytes. */
    uint8_t bytes[ASSIGNMENT_MAX];
    size_t size;
};

/* Works out what to write so that the variable gets the value of the expression `text`. It writes
 * nothing itself. */
MUST_USE struct error *variable_assign(const struct variable *variable, const char *text,
                                       struct assignment *assignment);

/* Like value_format, but a library type shows what it holds, if that is within `bytes`. */
void object_format(struct address_space *space, const struct object *object, const uint8_t *bytes,
                   UT_string *out);

struct parameter {
    const char *name;  /* NULL if it has none */
    const char *value; /* NULL where it is optimised out or unreadable */
    const struct type *type;
};

/* Calls `visit` for each parameter of the innermost function at the scope's pc, in order. The
 * parameters' locations are cached for each pc. */
void value_parameters(const struct scope *scope,
                      void (*visit)(const struct parameter *parameter, void *context),
                      void *context);
