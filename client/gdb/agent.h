/* Turns the breakpoint conditions that gdb sends, as agent expressions, into debugd's bytecode. */
#pragma once

#include "arch/condition.h"
#include "client/gdb/parse.h"
#include "client/gdb/regmap.h"

/* Parses a Z packet's list of "XLENGTH,BYTES". The result holds if any of them does. If they cannot
 * be translated or are too long, the condition is left empty: every hit then stops, and gdb
 * evaluates the condition itself. */
void agent_translate(struct parser *parser, const struct regmap *regmap,
                     struct condition *condition);
