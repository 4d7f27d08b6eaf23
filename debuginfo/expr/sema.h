/* From text, or a syntax tree, to an operand. */
#pragma once

#include "debuginfo/expr/operand.h"
#include "debuginfo/syntax/parser.h"

/* As `parse`, with the program's types. The tree holds a copy of `text`. */
MUST_USE struct error *sema_parse(struct context *context, const char *text,
                                  const struct node **root, uint64_t *size);
MUST_USE struct error *sema_analyse(struct context *context, const struct node *node,
                                    struct operand *operand);
/* The same, followed by operand_fetch. */
MUST_USE struct error *sema_value(struct context *context, const struct node *node,
                                  struct operand *operand);
