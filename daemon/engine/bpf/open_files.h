/* Finds the descriptors through which a process can write a probe's bytes without a trap, where the
 * BPF program cannot tell that from a system call's arguments. */
#pragma once

#include "daemon/engine/probe.h"

/* Tells the BPF program which kinds of such files are open already. If the bytes lie in a buffer
 * that is registered with io_uring, sets the probe's `async_io`. */
void probe_examine_open_files(struct probe *probe);

/* Whether an io_uring request may have written the bytes, and not completed, at the time of a hit.
 */
bool probe_may_overlap_request(struct probe *probe, const struct hit_event *hit);
