/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Passes a hit on a thread's slots to each watch that it concerns. All of this needs interrupts
 * off, and for a user-mode thread the lock of its space. */
#ifndef REPORT_H
#define REPORT_H

#include "arch/riscv/kmod/watches.h"

/* `slots` are those that the hit's bits stand for. Returns whether the thread has to stop. */
bool report_hit(struct list_head *watches, const struct debugd_sdtrig_slot *slots,
		unsigned int count, const struct debugd_sdtrig_hit *hit);

/* The thread cannot get past the slots of this DEBUGD_SDTRIG_UNSTEPPED hit. Returns whether it has
 * to wait, because a watch is about to move to its tracer. The other watches end. */
bool report_unstepped(struct list_head *watches, const struct debugd_sdtrig_slot *slots,
		      unsigned int count, const struct debugd_sdtrig_hit *hit);

/* The thread is going to run without its triggers. */
void report_loss(struct list_head *watches, const struct task_struct *task);

/* The current thread is about to die of this signal. */
void report_crash(struct space *space, const struct signal_cause *cause);

#endif
