/* Finds and evaluates the variables that requests refer to. */
#pragma once

#include "client/dap/adapter.h"

/* Finds the child called `name` of a scope or a variable. It is valid until the program runs. */
MUST_USE struct error *variables_find(const struct handle *parent, const char *name,
                                      const struct variable **child);
/* Answers an `evaluate` request with the value of the expression `text`. `frame` may be NULL. */
MUST_USE struct error *variables_evaluate(struct request *request, struct stopped_frame *frame,
                                          const char *text);
