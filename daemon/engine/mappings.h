/* Tells the client which code a process maps, before it gets the hits whose frames lie there. */
#pragma once

#include "daemon/engine/target.h"

/* Sends the mappings that exist now, and follows later ones. `flush_hits` must send the hits that
 * are still on their way, since those belong before any later change. */
struct mappings *mappings_new(struct target *target, void (*flush_hits)(struct target *target));
void mappings_free(struct mappings *mappings);

/* Schedules a check for an exec. Call it when tracing ends, since the tracer no longer reports one.
 * `mappings` may be NULL. */
void mappings_check(struct mappings *mappings);

/* A number that grows whenever the process has mapped code. `mappings` may be NULL. */
uint64_t mappings_count_changes(struct mappings *mappings);

/* Sends the mappings that were made up to `time`. `mappings` may be NULL. */
void mappings_send(struct mappings *mappings, uint64_t time);

/* Sends the mappings that the hit needs. For a system-wide watch, those are the mappings of the
 * process that made it. */
void mappings_send_for(struct mappings *mappings, const struct hit_event *hit);
/* Opens the perf rings again. Call it after a CPU has come online. */
void mappings_retrack(struct mappings *mappings);

/* Returns whether an untraced process has called exec since the last call. This works even after
 * the process has ended. */
bool mappings_take_exec(struct mappings *mappings);
