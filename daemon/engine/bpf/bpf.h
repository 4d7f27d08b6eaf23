/* What the worker asks the bpf engine, beyond the functions that every engine has. */
#pragma once

#include "daemon/engine/probe.h"

/* Whether, at the time of a hit, another thread may have been inside a system call that writes the
 * bytes without a trap and has not returned since. One that has returned counts as a race. The
 * probe is on the bpf engine, or was until it was disarmed. */
bool bpf_may_overlap_call(struct probe *probe, uint64_t time);
