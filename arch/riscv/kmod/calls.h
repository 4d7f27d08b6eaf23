/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds what system calls do to watched bytes. A trigger on a user address does not fire in the
 * kernel, so the bytes are compared with their last value after each call. */
#ifndef CALLS_H
#define CALLS_H

#include "arch/riscv/kmod/watches.h"

/* The current thread is leaving a system call. Returns whether it has to stop. */
bool calls_on_exit(struct space *space, struct pt_regs *regs, long result);

/* Takes the values of an instruction's hit as the last ones. It needs the space's lock. */
void calls_note_hit(struct watch *watch, const struct hit_event *hit);

/* Tells the worker of a change that no call has claimed. */
void calls_give_up_change(struct watch *watch);

#endif
