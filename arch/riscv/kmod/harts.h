/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Keeps the state of each hart's triggers. */
#ifndef HARTS_H
#define HARTS_H

#include <linux/thread_info.h>
#include <linux/threads.h>

#include "arch/riscv/kmod/dbtr.h"

/* This is all that a trap from the kernel touches before the triggers are off. So it lies in the
 * module's own memory, which cannot be watched, and not among the per-CPU variables. */
struct hart {
	struct dbtr dbtr;
	bool is_online;
	bool is_recording;     /* it may hold a ring's lock */
	u64 kernel_generation; /* of the watches that its triggers for the kernel are from */
	u64 kernel_traps;
	bool is_in_kernel_trap;
};

extern struct hart harts[NR_CPUS];

/* Needs interrupts off. */
static __always_inline struct hart *harts_this(void)
{
	return &harts[current_thread_info()->cpu];
}

int harts_start(void);
void harts_stop(void);

/* Fills in what every online hart can do. */
void harts_describe(struct debugd_sdtrig_info *info);
int harts_describe_one(struct debugd_sdtrig_hart *description);
/* A hart with no triggers loaded, that can do only what every online one can. */
struct dbtr harts_weakest(void);

/* Notes that the firmware has refused triggers, which leaves this hart with none. */
void harts_note_failure(void);

#endif
