/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Copies the current thread's stack for a hit: the bytes in user mode, and a list of return
 * addresses in the kernel. */
#ifndef STACKS_H
#define STACKS_H

#include "arch/riscv/kmod/trap_path.h"
#include "daemon/ipc/capture_limits.h"

/* The kernel's code for traps. It is set before the kernel is watched. */
extern struct trap_path kernel_trap_path;

/* Sets the hit's `stacks` to what is worth copying, and returns their size. */
u32 stacks_plan(struct hit_event *hit, u64 limit, u64 gap);
/* Copies those, cuts them down to what could be read, and returns their new size. */
u32 stacks_copy(struct hit_event *hit, u8 *bytes);

#endif
