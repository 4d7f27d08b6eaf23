/* Declarations that only the files behind inspect.h need. */
#pragma once

#include "debuginfo/inspect/inspect.h"
#include "debuginfo/operand/operand.h"

struct inspection {
    struct scope scope;
    struct context context;
};

/* Makes a variable that the inspection owns. Takes over `expression`, which may be NULL. */
NEVER_NULL struct variable *variable_new(struct inspection *inspection, const char *name,
                                         char *expression, struct operand operand);
