/* Implements a pool as an array of pointers, each of which is freed with the array. */
#include "debuginfo/types/pool.h"

UT_array *pool_new(void)
{
    UT_array *pool = ARRAY_NEW(void *);

    pool->icd.dtor = cleanup_free;
    return pool;
}

void *pool_keep(UT_array *pool, void *block)
{
    array_push(pool, &block);
    return block;
}
