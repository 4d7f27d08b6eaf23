/* A pool owns allocations that are all freed together, by array_free. */
#pragma once

#include "base/array.h"

NEVER_NULL UT_array *pool_new(void);
/* Takes over a block from malloc, and returns it. */
NEVER_NULL void *pool_keep(UT_array *pool, void *block);

#define POOL_NEW(pool, type, ...)                                                                  \
    ((type *)pool_keep(pool, xmemdup(&(type){__VA_ARGS__}, sizeof(type))))
