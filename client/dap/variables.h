/* Finding the variable that a request means. */
#pragma once

#include "client/dap/adapter.h"

/* The child called `name` of a group or a variable. */
MUST_USE struct error *variables_find(const struct handle *parent, const char *name,
                                      const struct variable **child);
/* Answers an `evaluate` request with the value of the expression `text`. `frame` may be NULL. */
MUST_USE struct error *variables_evaluate(struct request *request, struct held_frame *frame,
                                          const char *text);
