/* The part of the Sdtrig engine that watches a user address in every process. */
#pragma once

#include "daemon/engine/probe.h"

MUST_USE struct error *sdtrig_machine_arm(struct probe *probe);
void sdtrig_machine_disarm(struct probe *probe);
void sdtrig_machine_flush(struct target *machine);
