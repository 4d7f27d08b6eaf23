/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sets the slots of a traced thread, and hands its hits to its tracer. In both functions `task` is
 * the caller, or is stopped and off its hart. */
#ifndef TRACED_H
#define TRACED_H

#include "arch/riscv/kmod/session.h"

/* Needs the device's lock. */
int traced_set(struct session *session, struct task_struct *task,
	       const struct debugd_sdtrig_set *set);
int traced_take(struct session *session, struct task_struct *task, struct debugd_sdtrig_hit *hit);

#endif
