/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Serves the watches on kernel addresses, whose triggers fire in supervisor mode. */
#ifndef SUPERVISOR_H
#define SUPERVISOR_H

#include "arch/riscv/kmod/watches.h"

/* These three need the device's lock. The first checks that the watch is safe, and takes over the
 * kernel's breakpoint exceptions; debugd_sdtrig.h lists its errors. */
int supervisor_get(const struct watch *watch);
/* Call it once the watch's triggers are off every hart. */
void supervisor_put(void);
bool supervisor_fires_with_interrupts_off(void);

/* These two need interrupts off. The first tells whether the second has to be called before `next`
 * runs on this hart. */
bool supervisor_is_outdated(const struct task_struct *next);
void supervisor_load(void);

/* For supervisor_entry.S. */
extern void (*supervisor_usual_handler)(struct pt_regs *regs);
asmlinkage void supervisor_entry(struct pt_regs *regs);
asmlinkage void supervisor_on_trap(struct pt_regs *regs);

#endif
