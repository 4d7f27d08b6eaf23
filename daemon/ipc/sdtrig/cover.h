/* Turns a watch into slots of the RISC-V kernel module, for the broker and the worker. */
#pragma once

#include "arch/riscv/kmod/debugd_sdtrig.h"
#include "base/error.h"
#include "proto/event.h"

/* Sets `set->count` and the slots. It fails if they are more than a set holds. */
MUST_USE struct error *sdtrig_cover(const struct debugd_sdtrig_trial *trial, uint64_t address,
                                    uint64_t size, enum access access,
                                    struct debugd_sdtrig_set *set);

/* The error for a watch that finds too few triggers free. */
MUST_USE struct error *sdtrig_too_few(void);
