/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Decodes the little that stepping needs to know of an instruction: its access, and where it
 * leads. */
#ifndef FLOW_H
#define FLOW_H

#include "arch/riscv/sdtrig.h"

#define FLOW_MAX_EXITS 8

/* The user-mode state of a thread that is in the kernel. */
struct user_state {
	const __u64 *registers; /* pc, then x1 to x31 */
	/* Reads its memory without sleeping. */
	bool (*read)(__u64 address, void *buffer, unsigned int size);
};

struct flow_exit {
	__u64 pc;
	__u64 store_pc; /* of the store-conditional just before it, or 0 */
	bool shared;	/* a branch leads here too */
};

/* Where a thread can be once it has run one instruction, or a whole LR/SC sequence. */
struct flow {
	bool sequence;
	bool other_accesses; /* a sequence has loads or stores of its own */
	bool spins;	     /* it can start again without passing an exit */
	unsigned int exit_count;
	struct flow_exit exits[FLOW_MAX_EXITS];
};

bool flow_fetch(const struct user_state *user, __u64 pc, __u32 *insn);
bool flow_is_ebreak(__u32 insn);
bool flow_is_store_conditional(__u32 insn);
/* Returns what the instruction does to memory, as a mask of SDTRIG_LOAD and SDTRIG_STORE. */
unsigned int flow_access(__u32 insn);

/* Finds the exits of the instruction at the thread's pc. Returns false if they are unknown, or too
 * many. */
bool flow_follow(const struct user_state *user, __u32 insn, struct flow *flow);
/* Whether a thread that is now at `exit` got there by a store-conditional that succeeded. */
bool flow_stored(const struct user_state *user, const struct flow_exit *exit);

#endif
