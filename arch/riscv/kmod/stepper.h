/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Gets one user-mode thread past its triggers. A trigger fires before its instruction, and would
 * fire again on resuming. So the instruction is interpreted. Where that cannot be done, the slot is
 * switched off ("lifted"), the instruction runs up to a second trap, and the slot is switched on
 * again. */
#ifndef STEPPER_H
#define STEPPER_H

#include "arch/riscv/kmod/dbtr.h"
#include "arch/riscv/kmod/interpreter.h"

#define STEPPER_NESTING 4

enum stepper_state {
	STEPPER_ARMED,
	STEPPER_STEPPING,
	STEPPER_SUSPENDED, /* after a DEBUGD_SDTRIG_UNSTEPPED hit */
};

enum stepper_verdict {
	STEPPER_RESUME,
	STEPPER_HIT,	 /* `hit` is complete */
	STEPPER_FOREIGN, /* a real ebreak, which is left to the kernel */
};

struct stepper_report {
	__u64 pc, sp;
};

struct stepper {
	unsigned int count;
	struct debugd_sdtrig_slot slots[DEBUGD_SDTRIG_MAX_SLOTS];
	enum stepper_state state;
	struct debugd_sdtrig_hit hit;

	/* The step in progress. */
	__u64 pc;
	unsigned int lifted; /* a bit per slot */
	struct flow flow;
	bool by_icount, by_exits;

	unsigned int hunting; /* while not 0, slots for stores also catch loads */
	__u64 unexplained_pc;
	bool stale_trap;
	/* Breakpoints that were reported and have yet to run: a signal handler may come between. */
	struct stepper_report reported[STEPPER_NESTING];
	unsigned int next_reported;
};

/* Replaces the slots, and abandons any step. The slots must fit the hart. */
void stepper_set(struct stepper *stepper, const struct debugd_sdtrig_slot *slots,
		 unsigned int count);

/* Switches the slots on again after a DEBUGD_SDTRIG_UNSTEPPED hit that nobody will step. */
void stepper_retry(struct stepper *stepper);

/* Finds the triggers that the hart must hold while the thread runs. The other calls change them.
 * Returns false if the hart cannot hold them. */
bool stepper_triggers(const struct stepper *stepper, const struct dbtr *hart, struct dbtr_set *set);

/* A bit for each execute slot that is in force at `pc`. */
unsigned int stepper_breaks_at(const struct stepper *stepper, __u64 pc);

/* The thread has taken a breakpoint exception, with `tval`. */
enum stepper_verdict stepper_trap(struct stepper *stepper, struct dbtr *hart,
				  const struct thread_state *thread, __u64 tval);

/* Call it when the thread will not resume at its pc at once: it is switched out, takes a signal, or
 * ends. */
enum stepper_verdict stepper_interrupt(struct stepper *stepper, const struct thread_state *thread);

#endif
