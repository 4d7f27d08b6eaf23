/* Turns probes into the slots of a traced thread, and that thread's hits back into theirs. */
#pragma once

#include "daemon/engine/probe.h"
#include "daemon/engine/sdtrig/device.h"

/* Adds the probe's slots to `set`, and sets `probe->slots`. Probes on the same bytes share
 * slots. */
MUST_USE struct error *sdtrig_add_slots(const struct sdtrig_device *device, struct probe *probe,
                                        struct debugd_sdtrig_set *set);

/* What one hit did to one probe. */
struct probe_hit {
    uint32_t flags; /* of a struct hit_event */
    union value old, new;
};

/* Works out what a hit on the slots of `set` did to this probe. False if it did not touch it. */
bool sdtrig_read_hit(const struct sdtrig_device *device, const struct probe *probe,
                     const struct debugd_sdtrig_set *set, const struct debugd_sdtrig_hit *hit,
                     struct probe_hit *seen);
