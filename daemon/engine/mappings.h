/* Tells the client of the code that a process maps, ahead of the hits that need it. */
#pragma once

#include "daemon/engine/target.h"

/* Sends the mappings that exist, and follows later ones. */
struct mappings *mappings_new(struct target *target, void (*flush_hits)(struct target *target));
void mappings_free(struct mappings *mappings);

/* Call when tracing ends, since an exec must then be noticed here. `mappings` may be NULL. */
void mappings_check(struct mappings *mappings);

/* Sends those that were made up to `time`. `mappings` may be NULL. */
void mappings_send(struct mappings *mappings, uint64_t time);

/* The same as mappings_send; on the whole machine, for the process that made the hit. */
void mappings_send_for(struct mappings *mappings, const struct hit_event *hit);
/* After a CPU has come online. */
void mappings_retrack(struct mappings *mappings);

/* Whether a process that is not traced has called exec since the last time of asking. This is known
 * even after its end. */
bool mappings_take_exec(struct mappings *mappings);
