/* Finds out why the kernel has refused BPF or perf to the daemon. The texts are constants. */
#pragma once

#include <stdbool.h>

/* Whether the daemon runs as root or has the capabilities for BPF, so that sudo would not help. */
bool is_privileged(void);

/* What keeps a privileged daemon from SYS_bpf or SYS_perf_event_open, after the call has failed
 * with `cause`. NULL if nothing forbids the call, and it has failed for another reason. */
const char *find_prohibition(long call, int cause);
