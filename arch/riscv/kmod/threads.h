/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Gives each user-mode thread its triggers, and acts on its traps, signals, switches and exit. */
#ifndef THREADS_H
#define THREADS_H

#include "arch/riscv/kmod/watches.h"

/* The first four need the device's lock. `task` is the caller, or is stopped and off its hart. */
int threads_set(struct session *session, struct task_struct *task,
		const struct debugd_sdtrig_set *set);
/* Whether each thread with slots of its own has triggers enough for a new watch. */
bool threads_have_room(const struct watch *watch);
/* Takes away the slots that were set through this session. */
void threads_forget(const struct session *session);
/* Brings every hart's triggers up to date. It waits for each hart to have interrupts on. */
void threads_reload(void);

int threads_take(struct session *session, struct task_struct *task, struct debugd_sdtrig_hit *hit);
/* Frees every thread's record. No thread may have slots any more. */
void threads_clear(void);

/* A quick check of the current thread's breakpoint exception. It neither sleeps nor takes a
 * lock. */
bool threads_may_own_trap(struct pt_regs *regs);
/* Handles the exception, and may sleep. Returns false if the kernel has to handle it. */
bool threads_on_trap(struct pt_regs *regs);

void threads_on_switch(struct task_struct *next);
/* With the signal lock held. */
void threads_on_signal(void);
void threads_on_exit_or_exec(void);
/* Stops the current thread for its tracer, if it has one, before it returns to user mode. */
void threads_stop_current(void);

#endif
