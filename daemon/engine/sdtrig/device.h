/* The worker's descriptor of the RISC-V kernel module, and what its triggers were seen to do. */
#pragma once

#include "arch/riscv/kmod/debugd_sdtrig.h"
#include "daemon/engine/target.h"

struct sdtrig_device {
    int fd;
    uint16_t method;  /* enum sdtrig_method */
    uint8_t max_size; /* of one slot */
    uint64_t lost, failures;
};

/* Sets `target->host->sdtrig`, unless it is set. It lasts as long as the worker. */
MUST_USE struct error *sdtrig_open(const struct target *target);
void sdtrig_free(struct sdtrig_device *device);

MUST_USE struct error *sdtrig_set(const struct sdtrig_device *device,
                                  const struct debugd_sdtrig_set *set);
/* False if thread `tid` has no hit. */
bool sdtrig_take(const struct sdtrig_device *device, pid_t tid, struct debugd_sdtrig_hit *hit);
/* How many hits may have been missed since the last call. */
uint64_t sdtrig_take_losses(struct sdtrig_device *device);
