/* What a name in an expression means. */
#pragma once

#include "debuginfo/expr/search.h"
#include "debuginfo/syntax/parser.h"

/* A variable, function or enumerator. */
MUST_USE struct error *lookup_name(struct context *context, const struct token *name,
                                   struct operand *operand);
/* The same, but for what is local to the frame or comes with a hit. */
MUST_USE struct error *lookup_global(struct context *context, const struct token *name,
                                     struct operand *operand);
/* Never fails: a symbol that has no debug info is untyped bytes. */
struct operand lookup_symbol(struct context *context, const struct symbol *symbol);
/* A variable at the top of the frame's source file, whose qualified name is `name`. */
struct operand lookup_defined(struct context *context, Dwarf_Die *variable, const char *name);
MUST_USE struct error *lookup_register(const struct context *context, struct slice name,
                                       struct operand *operand);
/* Makes `*operand` its member, through one pointer if it is one. */
MUST_USE struct error *lookup_member(struct context *context, struct slice name,
                                     struct operand *operand);
/* As that, for one of the type's own list. */
MUST_USE struct error *lookup_listed_member(struct context *context, const struct member *member,
                                            struct operand *operand);
/* `node` is any of the types' kinds. */
MUST_USE struct error *lookup_type(struct context *context, const struct node *node,
                                   const struct type **type);
/* For struct type_names. */
bool lookup_is_type(void *context, const struct token *name);
