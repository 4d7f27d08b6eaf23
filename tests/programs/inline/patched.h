/* What the programs that test the inline engine share. */
#pragma once

#include <unistd.h>

#include "is_patched.h"

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

/* Runs the statement until the stores to the address are patched. It slows down as it goes on, so
 * that its traps do not fill the ring while the daemon waits for a CPU. */
#define UNTIL_PATCHED(address, statement)                                                          \
    for (int batch = 0; !is_patched(address); usleep(100 * batch++))                               \
        for (int until_patched = 0; until_patched < 100; until_patched++)                          \
    statement
