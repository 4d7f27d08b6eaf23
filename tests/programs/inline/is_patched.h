/* Lets a test program see what the inline engine has done to it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline FILE *open_maps(void)
{
    FILE *maps = fopen("/proc/thread-self/maps", "re");

    if (!maps)
        abort();
    return maps;
}

/* Whether a mapping of the engine's file holds the address, or with NULL whether there is any. */
static inline bool has_engine_mapping(const volatile void *address, bool must_be_shared)
{
    FILE *maps = open_maps();
    char line[512];
    bool is_found = false;

    while (fgets(line, sizeof line, maps)) {
        char *rest;
        const uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);

        is_found |= strstr(line, "debugd-inline") && (!must_be_shared || rest[4] == 's') &&
                    (!address || (uintptr_t)address - start < end - start);
    }
    fclose(maps);
    return is_found;
}

/* The engine shares a watched page once it has patched the stores. */
static inline bool is_patched(const volatile void *address)
{
    return has_engine_mapping(address, true);
}
