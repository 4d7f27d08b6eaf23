/* The table of sites that a terminal shows while hits come too fast to read. */
#pragma once

#include "client/ctl/output/format.h"

/* Leaves the cursor at the table's top, so that whatever else is printed pushes the next one down
 * and is never erased. */
void live_draw(struct output *output, const struct hit_groups *groups, const struct totals *totals);
void live_erase(struct output *output);
