/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Runs the arm64 instructions that compilers put in an exclusive sequence: integer arithmetic and
 * direct branches. It uses nothing of the kernel, so that a test can compare it with a CPU. */
#ifndef EMULATE_H
#define EMULATE_H

#include <linux/types.h>

/* The layout of struct user_pt_regs. */
struct cpu_state {
	__u64 x[31], sp, pc, pstate;
};

/* Register 31 is the zero register in both. */
__u64 cpu_get(const struct cpu_state *cpu, unsigned int number);
void cpu_set(struct cpu_state *cpu, unsigned int number, __u64 value);

/* Runs the instruction and moves the pc on. For any other kind, and for one that names the stack
 * pointer, it returns false and changes nothing. */
_Bool cpu_emulate(struct cpu_state *cpu, __u32 code);

#endif
