/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds the memory that the kernel uses to enter and leave a trap.
 *
 * A trigger that fired there would overwrite sepc and scause before they are saved, or fire again
 * on the way to its own handler. Sdtrig recommends that no trigger fire while interrupts are off,
 * which prevents that ("Native Triggers"), but does not require it.
 */
#ifndef TRAP_PATH_H
#define TRAP_PATH_H

#include "arch/riscv/kmod/debugd_sdtrig.h"
#include "arch/riscv/kmod/flow.h"

#define TRAP_PATH_VARIABLES 16

struct trap_path {
	__u64 start, end; /* its code */
	unsigned int count;
	__u64 variables[TRAP_PATH_VARIABLES]; /* the addresses that this code computes */
};

/* Reads the code at `vector`, up to its last sret. Returns false if it is not as expected. */
bool trap_path_find(const struct thread_state *kernel, __u64 vector, struct trap_path *path);

/* Whether a trigger for the slot could fire on these bytes. */
bool slot_may_match(const struct debugd_sdtrig_slot *slot, __u64 address, __u64 size);
bool trap_path_has(const struct trap_path *path, const struct debugd_sdtrig_slot *slot);

#endif
