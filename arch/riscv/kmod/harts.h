/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Keeps a struct dbtr for each hart that is online. */
#ifndef HARTS_H
#define HARTS_H

#include "arch/riscv/kmod/stepper.h"

int harts_start(void);
void harts_stop(void);

/* Fills in what every online hart can do. */
void harts_describe(struct debugd_sdtrig_info *info);

/* These two need interrupts off. `stepper` is NULL for a thread with no slots. */
struct dbtr *harts_this(void);
void harts_load(const struct stepper *stepper);

#endif
