/* The worker's descriptor of the RISC-V kernel module. */
#pragma once

#include "arch/riscv/kmod/debugd_sdtrig.h"
#include "daemon/engine/probe.h"

struct sdtrig_device {
    int fd;
    struct debugd_sdtrig_trial trial;
    uint64_t lost, failures;
};

/* Sets `host->sdtrig` for the probe's host, which then owns it. */
MUST_USE struct error *sdtrig_open(const struct probe *probe);
void sdtrig_free(struct sdtrig_device *device);

/* Call once a probe is armed: it tells the user what this CPU's triggers cannot see. */
void sdtrig_notice_limits(const struct sdtrig_device *device, const struct probe *probe);

/* Replaces the slots of a stopped thread. */
MUST_USE struct error *sdtrig_set(const struct sdtrig_device *device,
                                  const struct debugd_sdtrig_set *set);
/* Takes the hit for which thread `tid` has stopped. False if it has none. */
bool sdtrig_take(const struct sdtrig_device *device, pid_t tid, struct debugd_sdtrig_hit *hit);
/* How many hits of traced threads may have been missed since the last call. */
uint64_t sdtrig_take_losses(struct sdtrig_device *device);
