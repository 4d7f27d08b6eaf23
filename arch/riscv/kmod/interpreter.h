/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Runs a trapped instruction in the thread's place, so that its trigger can stay armed. It knows
 * RV64I with the A and C extensions, less the fences and system instructions. */
#ifndef INTERPRETER_H
#define INTERPRETER_H

#include "arch/riscv/kmod/debugd_sdtrig.h"
#include "arch/riscv/kmod/flow.h"

/* Starts a hit, with the thread's registers. */
void hit_open(struct debugd_sdtrig_hit *hit, const struct thread_state *thread,
	      unsigned int access);
void hit_note_registers(struct debugd_sdtrig_hit *hit, const struct thread_state *thread);
/* Reads the bytes of each slot into `values`, which is the hit's `before` or `after`. */
void hit_read_values(struct debugd_sdtrig_hit *hit, const struct thread_state *thread,
		     const struct debugd_sdtrig_slot *slots, unsigned int count, __u64 *values);

/* A bit for each execute slot at `pc`. */
unsigned int slots_breaking_at(const struct debugd_sdtrig_slot *slots, unsigned int count,
			       __u64 pc);

/*
 * Runs `insn`, which is at the thread's pc, and describes in `hit` what it did to the slots. An
 * LR/SC sequence is run whole. Returns false, with the thread and its memory unchanged, if the
 * instruction is unknown, misaligned or would fault.
 */
bool interpreter_run(const struct thread_state *thread, __u32 insn,
		     const struct debugd_sdtrig_slot *slots, unsigned int count,
		     struct debugd_sdtrig_hit *hit);

/* Whether interpreter_run() knows the instruction. */
bool interpreter_knows(__u32 insn);

#endif
