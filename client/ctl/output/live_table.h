/* The table of hit counts by stack that a terminal shows while hits come too fast to read. */
#pragma once

#include "client/ctl/output/format.h"

/* Draws the table, and leaves the cursor at its top. Text that is printed next moves the cursor
 * down, so the next drawing does not erase that text. */
void live_draw(struct output *output, const struct hit_groups *groups, const struct totals *totals);
void live_erase(struct output *output);
