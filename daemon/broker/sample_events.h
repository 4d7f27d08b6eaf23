/* Perf events that sample where the threads of a process are. They see only its user code. */
#pragma once

#include "daemon/broker/authorized_target.h"

/* Replaces `grant->samplers`. Precisely, it samples loads and stores; otherwise CPU time. */
MUST_USE struct error *samplers_open(struct grant *grant, bool precisely, uint64_t *rings);
