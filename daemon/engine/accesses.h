/* What a step did to watched bytes, told from its instruction. */
#pragma once

#include "daemon/engine/probe.h"

/* Reports the access of the thread's last step to the probe's bytes. False if there was none. */
bool probe_judge_step(struct probe *probe, struct thread *thread);
