/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The slots of each watched thread, and what the kernel's events mean for them. */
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

/* The current thread has taken a breakpoint exception. This one cannot sleep or take a lock. */
bool threads_may_own_trap(const struct pt_regs *regs);
/* This one sleeps. False if the exception is for the kernel to handle. */
bool threads_on_trap(struct pt_regs *regs);

void threads_on_switch(struct task_struct *next);
/* With the signal lock held. */
void threads_on_signal(void);
void threads_on_exit_or_exec(void);

#endif
