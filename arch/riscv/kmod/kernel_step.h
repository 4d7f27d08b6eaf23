/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Gets the kernel past a trigger. It is never stepped: a hart need not fire a second trigger while
 * interrupts are off, and with them on a handler could run in between with the slot off. */
#ifndef KERNEL_STEP_H
#define KERNEL_STEP_H

#include "arch/riscv/kmod/interpreter.h"

enum kernel_verdict {
	KERNEL_RESUME,
	KERNEL_FOREIGN, /* a real ebreak, which is left to the kernel */
	KERNEL_STUCK,	/* the instruction cannot be interpreted, so its slot has to go */
};

typedef void kernel_reporter(const struct debugd_sdtrig_set *set,
			     const struct debugd_sdtrig_hit *hit);

/* Handles a breakpoint exception from supervisor mode, while the kernel's triggers are off. */
enum kernel_verdict kernel_step(const struct thread_state *kernel,
				const struct debugd_sdtrig_set *set, kernel_reporter *report);

#endif
