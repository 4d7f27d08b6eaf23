/* Explains a failure inside malloc or free: a double free, a bad pointer, or a write to the
 * allocator's own words. */
#pragma once

#include "client/lib/why/chain.h"

struct verdict explain_allocator_failure(struct trail trail, const struct failure *failure);
