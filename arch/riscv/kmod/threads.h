/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Keeps the slots of each watched thread, and acts on its traps, signals, switches and exit. */
#ifndef THREADS_H
#define THREADS_H

#include <linux/sched.h>

#include "arch/riscv/kmod/session.h"

/* `task` is the caller, or is stopped and off its hart. */
int threads_set(struct session *session, struct task_struct *task,
		const struct debugd_sdtrig_set *set);
int threads_take(struct session *session, struct task_struct *task, struct debugd_sdtrig_hit *hit);
int threads_set_machine(struct session *session, const struct debugd_sdtrig_set *set);
/* Afterwards no hart holds a trigger of the session's, and no trap from one is on its way. */
void threads_forget(struct session *session);

/* A quick check of the current thread's breakpoint exception. It neither sleeps nor takes a
 * lock. */
bool threads_may_own_trap(const struct pt_regs *regs);
/* Handles the exception, and may sleep. Returns false if the kernel has to handle it. */
bool threads_on_trap(struct pt_regs *regs);

void threads_on_switch(struct task_struct *next);
/* With the signal lock held. */
void threads_on_signal(void);
void threads_on_exit_or_exec(void);

#endif
