/* What the watched programs share. Each exits 0 if its own final state is right. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A function that keeps its name, its parameters and its own frame. */
#ifdef __clang__
#define DISTINCT __attribute__((noinline, disable_tail_calls))
#else
#define DISTINCT __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

/* Where a test arms: by `--at ready`, or from outside while it waits for a line. */
static DISTINCT __attribute__((unused)) void ready(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[argc - 1], "wait")) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
}
