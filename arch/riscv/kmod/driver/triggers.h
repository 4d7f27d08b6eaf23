/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Gives each hart the triggers of the thread that it runs. */
#ifndef TRIGGERS_H
#define TRIGGERS_H

#include "arch/riscv/kmod/driver/threads.h"

/* These two need interrupts off, and the second also the lock of the thread's space. */
void triggers_load(struct task_struct *task);
void triggers_load_thread(struct thread *thread);

/* Brings every hart's triggers up to date. It waits for each hart to have interrupts on. */
void triggers_reload(void);

void triggers_on_switch(struct task_struct *next);
/* With the signal lock held. */
void triggers_on_signal(void);
void triggers_on_exit_or_exec(void);

#endif
