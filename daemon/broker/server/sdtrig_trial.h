/* Finds out by real stores what this CPU's triggers can do. */
#pragma once

#include <stdbool.h>

#include "arch/riscv/kmod/debugd_sdtrig.h"

/* `device` is the RISC-V kernel module's. Returns false if no trigger fired as it should. */
bool sdtrig_try(int device, struct debugd_sdtrig_trial *trial);
