/* What the programs that test the inline engine share. */
#pragma once

#include "is_patched.h"

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

/* Runs the statement until the stores to the address are patched. */
#define UNTIL_PATCHED(address, statement)                                                          \
    while (!is_patched(address))                                                                   \
        for (int until_patched = 0; until_patched < 100; until_patched++)                          \
    statement
