/* Speeds up many small reads of a stopped target, by reading and keeping whole blocks. */
#pragma once

#include "base/bytes.h"
#include "debuginfo/types/pool.h"

/* Returns a view of `memory`, which must outlive it. `pool` owns it, and the blocks. */
NEVER_NULL const struct memory *block_cache_new(UT_array *pool, const struct memory *memory);
