/* Semantic analysis: turns text or a syntax tree into an operand. */
#pragma once

#include "debuginfo/operand/operand.h"
#include "debuginfo/syntax/parser.h"

/* Like `parse`, but it knows the program's types, and its macros. It copies `text` into the
 * context's pool. */
MUST_USE struct error *sema_parse(struct context *context, const char *text,
                                  const struct node **root, uint64_t *size);
/* Finds what a node of the syntax tree means. */
MUST_USE struct error *sema_analyse(struct context *context, const struct node *node,
                                    struct operand *operand);
/* Does the same, and then calls operand_fetch. */
MUST_USE struct error *sema_value(struct context *context, const struct node *node,
                                  struct operand *operand);
/* Like operand_fetch, but a wrapper gives its content, and a smart pointer its pointer. */
MUST_USE struct error *sema_fetch(struct context *context, struct operand *operand);
/* Like sema_analyse, but the node may also be a string literal. */
MUST_USE struct error *sema_string(struct context *context, const struct node *node,
                                   struct operand *operand);

/* How many pointers and wrappers are looked through, as in a `&Rc<RefCell<Box<T>>>`. */
enum { SEMA_MAX_LAYERS = 16 };

/* If the operand is a pointer to a struct, a smart pointer, an optional or a wrapper, replaces it
 * with what is inside, and returns true. */
bool sema_open_layer(struct context *context, struct operand *operand);
/* Looks through wrappers, and through the pointers of Rust and Go if they lead to an array or a
 * container. */
void sema_reach_container(struct context *context, struct operand *operand);

/* Replaces an array or a pointer with its element at a fetched index. With `is_bounded`, a constant
 * index must lie inside the array. */
MUST_USE struct error *sema_index(struct context *context, struct operand *operand,
                                  struct operand index, bool is_bounded);
/* The same for `operand[node]`, where the operand may also be a container, and the node a key. */
MUST_USE struct error *sema_subscript(struct context *context, struct operand *operand,
                                      const struct node *node, bool is_bounded);
/* Whether debugd can compute the operand's method of that name. */
bool method_is_known(struct slice name, const struct operand *operand);
