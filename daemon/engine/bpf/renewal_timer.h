/* Decides when to ask the broker to take a probe's slots away from forked children. */
#pragma once

#include "daemon/engine/probe.h"

struct renewal_timer;

/* `index` is the probe's in the BPF table. The caller frees the result before it disarms the probe.
 */
struct renewal_timer *renewal_timer_new(const struct probe *probe, uint32_t index);
/* Accepts NULL. */
void renewal_timer_free(struct renewal_timer *timer);

/* Call when the process has forked. */
void renewal_timer_start(const struct renewal_timer *timer);
