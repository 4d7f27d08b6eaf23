/* Resolves the names in an expression: variables, registers, members and types. */
#pragma once

#include "debuginfo/operand/search.h"
#include "debuginfo/syntax/parser.h"

/* Finds a variable, a function or an enumerator. */
MUST_USE struct error *lookup_name(struct context *context, const struct token *name,
                                   struct operand *operand);
/* Like lookup_name, but ignores local variables and the values of a hit. */
MUST_USE struct error *lookup_global(struct context *context, const struct token *name,
                                     struct operand *operand);
/* The operand for a symbol. If there is no debug info for it, it is untyped bytes. */
struct operand lookup_symbol(struct context *context, const struct symbol *symbol);
/* The operand for a top-level variable of the frame's source file. `name` is its qualified name. */
struct operand lookup_defined(struct context *context, Dwarf_Die *variable, const char *name);
MUST_USE struct error *lookup_register(const struct context *context, struct slice name,
                                       struct operand *operand);
/* Looks through pointers and wrappers, and replaces `*operand` with the struct in which `name` is
 * looked up: the one that has such a member, or else the innermost. */
void lookup_holder(struct context *context, const char *name, struct operand *operand);
/* Replaces `*operand` with its member `name`. If it is a pointer, it is followed first. */
MUST_USE struct error *lookup_member(struct context *context, struct slice name,
                                     struct operand *operand);
/* Replaces `*operand` with `member`, which must be one of its type's own members or bases. */
MUST_USE struct error *lookup_listed_member(struct context *context, const struct member *member,
                                            struct operand *operand);
/* Finds the type that a type node of the syntax tree names. */
MUST_USE struct error *lookup_type(struct context *context, const struct node *node,
                                   const struct type **type);
/* Finds the type that `name` stands for, if it is a typedef. */
bool lookup_typedef(struct context *context, struct slice name, const struct type **type);
/* Whether `name` is a type. This is the callback of struct type_names. */
bool lookup_is_type(void *context, const struct token *name);
