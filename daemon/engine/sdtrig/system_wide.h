/* The part of the Sdtrig engine that watches a user address in every process. These are its `arm`,
 * `disarm` and `flush` methods for that target. */
#pragma once

#include "daemon/engine/probe.h"

MUST_USE struct error *sdtrig_system_wide_arm(struct probe *probe);
void sdtrig_system_wide_disarm(struct probe *probe);
void sdtrig_system_wide_flush(struct target *target);
