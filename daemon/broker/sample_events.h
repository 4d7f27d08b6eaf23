/* Perf events that sample where the threads of a process are. They see only its user code. */
#pragma once

#include "daemon/broker/authorized_target.h"

/* Replaces `target->samplers`. Precisely, it samples loads and stores; otherwise CPU time. */
MUST_USE struct error *samplers_open(struct authorized_target *target, bool precisely,
                                     uint64_t *rings);
