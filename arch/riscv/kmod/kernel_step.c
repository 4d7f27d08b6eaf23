// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Gets the kernel past a trigger, by interpreting the instruction. */
#include "arch/riscv/kmod/kernel_step.h"

enum kernel_verdict kernel_step(const struct thread_state *kernel,
				const struct debugd_sdtrig_set *set, kernel_reporter *report)
{
	const __u64 pc = kernel->registers[0];
	struct debugd_sdtrig_hit hit;
	__u32 insn;

	if (!flow_fetch(kernel, pc, &insn))
		return KERNEL_STUCK;
	hit_open(&hit, kernel, SDTRIG_EXECUTE);
	hit.slots = slots_breaking_at(set->slots, set->count, pc);
	if (hit.slots)
		report(set, &hit);
	if (flow_is_ebreak(insn))
		return KERNEL_FOREIGN;
	if (!interpreter_run(kernel, insn, set->slots, set->count, &hit))
		return KERNEL_STUCK;
	if (hit.slots)
		report(set, &hit);
	return KERNEL_RESUME;
}
