/* What the files behind debuginfo/inspect/inspect.h share. */
#pragma once

#include "debuginfo/expr/operand.h"
#include "debuginfo/inspect/inspect.h"

struct inspection {
    struct scope scope;
    struct context context;
};

/* Takes over `expression`, which may be NULL. */
NEVER_NULL struct variable *variable_new(struct inspection *inspection, const char *name,
                                         char *expression, struct operand operand);
