/* The analysis of one function. */
#pragma once

#include "debuginfo/tracking/function.h"

struct named_site {
    uint64_t pc;
    size_t operand;
    struct typed_access access;
};

/* Appends a struct named_site for each memory operand, by address. */
void flow_analyse(struct function *function, UT_array *sites);
