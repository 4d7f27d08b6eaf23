/* Between probes and the slots of the RISC-V kernel module. Probes on the same bytes share them. */
#pragma once

#include "daemon/engine/probe.h"
#include "daemon/engine/sdtrig/device.h"

MUST_USE struct error *sdtrig_add_slots(const struct sdtrig_device *device, struct probe *probe,
                                        struct debugd_sdtrig_set *set);

/* Call once a probe is armed: it tells the user what this CPU's triggers cannot see. */
void sdtrig_notice_blindness(const struct sdtrig_device *device, const struct probe *probe);

/* What one hit did to one probe. */
struct sighting {
    uint32_t flags; /* of a struct hit_event */
    union value old, new;
};

/* False if the hit, made with the slots of `set`, is none of this probe's. */
bool sdtrig_read_hit(const struct sdtrig_device *device, const struct probe *probe,
                     const struct debugd_sdtrig_set *set, const struct debugd_sdtrig_hit *hit,
                     struct sighting *seen);
