/* What the programs that test tracing share. */
#pragma once

#include <unistd.h>

#include "../cases/case.h"

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "%s: %m\n", #condition), exit(1)))

/* Makes more system calls than debugd stops at, where it can do without the stops. */
static inline void become_busy(void)
{
    for (int i = 0; i < 2000; i++)
        getppid();
}
