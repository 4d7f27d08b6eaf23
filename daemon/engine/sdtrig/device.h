/* Talks to the RISC-V kernel module, and finds out by trial what this CPU's triggers can do. */
#pragma once

#include "arch/riscv/kmod/debugd_sdtrig.h"
#include "daemon/engine/target.h"

struct sdtrig_device {
    int fd;
    uint16_t method;       /* enum sdtrig_method */
    uint8_t max_size;      /* the most bytes that one slot covers */
    bool catches_overlaps; /* a slot sees an access that starts below it and reaches into it */
    uint64_t lost, failures;
};

/* The caller frees the result. Only a device that was opened for the whole machine can watch
 * that. */
MUST_USE struct error *sdtrig_open(const struct target *target, struct sdtrig_device **result);
void sdtrig_free(struct sdtrig_device *device);

/* Replaces a set of slots. `request` is DEBUGD_SDTRIG_SET_THREAD or DEBUGD_SDTRIG_SET_MACHINE. */
MUST_USE struct error *sdtrig_set(const struct sdtrig_device *device, unsigned long request,
                                  const struct debugd_sdtrig_set *set);
/* Takes the hit for which thread `tid` has stopped. False if it has none. */
bool sdtrig_take(const struct sdtrig_device *device, pid_t tid, struct debugd_sdtrig_hit *hit);
/* How many hits may have been missed since the last call. */
uint64_t sdtrig_take_losses(struct sdtrig_device *device);
