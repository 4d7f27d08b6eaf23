/* Semantic analysis: turns text or a syntax tree into an operand. */
#pragma once

#include "debuginfo/operand/operand.h"
#include "debuginfo/syntax/parser.h"

/* Like `parse`, but it knows the program's types, and it copies `text` into the context's pool. */
MUST_USE struct error *sema_parse(struct context *context, const char *text,
                                  const struct node **root, uint64_t *size);
/* Finds what a node of the syntax tree means. */
MUST_USE struct error *sema_analyse(struct context *context, const struct node *node,
                                    struct operand *operand);
/* Does the same, and then calls operand_fetch. */
MUST_USE struct error *sema_value(struct context *context, const struct node *node,
                                  struct operand *operand);
