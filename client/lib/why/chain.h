/* Follows a bad value back through its copies, one run for each, to the code that made it. */
#pragma once

#include "client/lib/why/verdict.h"

struct verdict explain_leads(struct trail trail, const struct leads *leads);

/* The live block that `base` points into, if `address` lies outside it. This may take a run. */
const struct heap_block *find_overrun_block(const struct trail *trail,
                                            const struct observation *when, uint64_t base,
                                            uint64_t address);
