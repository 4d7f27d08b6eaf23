/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Handles the breakpoint exceptions of user mode. */
#ifndef TRAPS_H
#define TRAPS_H

#include <linux/ptrace.h>

/* A quick check of the current thread's exception. It neither sleeps nor takes a lock. */
bool traps_may_own(struct pt_regs *regs);
/* Handles the exception, and may sleep. Returns false if the kernel has to handle it. */
bool traps_handle(struct pt_regs *regs);

#endif
