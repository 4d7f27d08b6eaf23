/* The analysis of one function. */
#pragma once

#include "debuginfo/typeinfer/transfer.h"

/* Appends a struct named_site for each memory operand, by address. */
void flow_analyse(struct function *function, UT_array *sites);
