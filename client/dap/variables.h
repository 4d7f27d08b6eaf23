/* Finding the variable that a request means. */
#pragma once

#include "client/dap/adapter.h"

/* The child called `name` of a group or a variable. */
MUST_USE struct error *variables_find(const struct handle *parent, const char *name,
                                      const struct variable **child);
