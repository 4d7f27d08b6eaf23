/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Decodes the little that stepping needs to know of an instruction: its access, and where it
 * leads. */
#ifndef FLOW_H
#define FLOW_H

#include "arch/riscv/kmod/encoding.h"
#include "arch/riscv/sdtrig.h"

#define FLOW_MAX_EXITS 8

/* A thread that has trapped. None of the functions sleeps, and each returns false at a fault. */
struct thread_state {
	__u64 *registers; /* pc, then x1 to x31 */
	/* Reads any bytes, even of code that is execute-only. */
	bool (*read)(__u64 address, void *buffer, unsigned int size);
	/* These make one aligned access with the thread's own rights. Without them, no instruction
	 * is interpreted. */
	bool (*load)(__u64 address, unsigned int size, __u64 *value);
	bool (*store)(__u64 address, unsigned int size, __u64 value);
	/* Stores `value` if memory holds `*held`. Sets `*held` to what it did hold, zero-extended.
	 */
	bool (*compare_swap)(__u64 address, unsigned int size, __u64 *held, __u64 value);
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

bool flow_fetch(const struct thread_state *thread, __u64 pc, __u32 *insn);
bool flow_is_ebreak(__u32 insn);
bool flow_is_load_reserved(__u32 insn);
bool flow_is_store_conditional(__u32 insn);
/* Returns what the instruction does to memory, as a mask of SDTRIG_LOAD and SDTRIG_STORE. */
unsigned int flow_access(__u32 insn);

/* If it is a valid jump or branch, finds where it leads, and the register that gets the return
 * address. */
bool flow_jump(const struct thread_state *thread, __u32 insn, __u64 *next, unsigned int *link);

/* Finds the exits of the instruction at the thread's pc. Returns false if they are unknown, or too
 * many. */
bool flow_follow(const struct thread_state *thread, __u32 insn, struct flow *flow);
/* Whether a thread that is now at `exit` got there by a store-conditional that succeeded. */
bool flow_stored(const struct thread_state *thread, const struct flow_exit *exit);

#endif
