// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Finds the memory that the kernel uses to enter and leave a trap. */
#include "arch/riscv/kmod/trap_path.h"

#define SRET 0x10200073
#define REG_GP 3
/* Linux's code for the return follows that for the entry, and both take less than this. */
#define CODE_MAX 1536
/* The largest variable is a bitmap of up to 512 harts. */
#define VARIABLE_MAX 64

/* If `first` is an auipc that `second` completes, returns the address that the two compute. The
 * global pointer is only loaded, and nothing is read through it. */
static __u64 address_of_pair(__u64 pc, __u32 first, __u32 second)
{
	const unsigned int reg = bits(first, 11, 7), opcode = bits(second, 6, 0);

	if (bits(first, 6, 0) != OPCODE_AUIPC || reg == REG_GP || bits(second, 19, 15) != reg ||
	    (opcode != OPCODE_IMMEDIATE && opcode != OPCODE_LOAD))
		return 0;
	return pc + (__s32)(first & ~0xfff) + ((__s32)second >> 20);
}

bool trap_path_find(const struct thread_state *kernel, __u64 vector, struct trap_path *path)
{
	__u32 insn, previous = 0;
	__u64 pc;

	*path = (struct trap_path){ .start = vector };
	for (pc = vector; pc < vector + CODE_MAX && flow_fetch(kernel, pc, &insn);
	     pc += length_of(insn))
		if (insn == SRET)
			path->end = pc + length_of(insn);
	for (pc = vector; pc < path->end && flow_fetch(kernel, pc, &insn); pc += length_of(insn)) {
		const __u64 address = address_of_pair(pc - 4, previous, insn);

		if (address && path->count == TRAP_PATH_VARIABLES)
			return false;
		if (address)
			path->variables[path->count++] = address;
		previous = insn;
	}
	return path->end;
}

/* An equal match can be wider than its slot. */
bool slot_may_match(const struct debugd_sdtrig_slot *slot, __u64 address, __u64 size)
{
	const __u64 reach = slot->access == SDTRIG_EXECUTE ? 1 : DEBUGD_SDTRIG_MAX_SIZE;

	return slot->address - address < size || address - slot->address < reach;
}

bool trap_path_has(const struct trap_path *path, const struct debugd_sdtrig_slot *slot)
{
	unsigned int i;

	for (i = 0; i < path->count; i++)
		if (slot->access != SDTRIG_EXECUTE &&
		    slot_may_match(slot, path->variables[i], VARIABLE_MAX))
			return true;
	return slot_may_match(slot, path->start, path->end - path->start);
}
