/* GDB's agent expressions, as conditions in our own bytecode. */
#pragma once

#include "arch/condition.h"
#include "client/gdb/parse.h"
#include "client/gdb/regmap.h"

/* Takes a breakpoint's list of "XLENGTH,BYTES", any of which may hold. If they do not fit, the
 * condition is left empty: every hit then stops, and gdb judges it. */
void agent_translate(struct parser *parser, const struct regmap *regmap,
                     struct condition *condition);
