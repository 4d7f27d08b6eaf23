/* Runs the data-flow analysis on one function. */
#pragma once

#include "debuginfo/typeinfer/transfer.h"

/* Appends a struct operand_result for each memory operand of the function, in address order. */
void flow_analyse(struct function *function, UT_array *sites);
