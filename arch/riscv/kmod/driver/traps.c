// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Handles the breakpoint exceptions of user mode. */
#include "arch/riscv/kmod/driver/traps.h"

#include <linux/pagemap.h>

#include "arch/riscv/kmod/driver/triggers.h"
#include "arch/riscv/kmod/harts.h"
#include "arch/riscv/kmod/memory.h"

/* The wait is bounded, because a tracer may wait for this thread to stop before it takes the hit of
 * the thread that has the turn. */
#define TURN_PATIENCE HZ

#ifndef _TIF_RSEQ
#define _TIF_RSEQ _TIF_NOTIFY_RESUME
#endif

bool traps_may_own(struct pt_regs *regs)
{
	const struct thread_state user = user_state(regs);
	const struct thread *thread;
	struct debugd_sdtrig_set set;
	u32 insn;

	if (!flow_fetch(&user, regs->epc, &insn) || !flow_is_ebreak(insn))
		return true;
	thread = thread_find(current);
	if (thread)
		return thread->is_stepping || stepper_breaks_at(&thread->stepper, regs->epc);
	set.count = 0;
	task_collect_slots(current, &set);
	return slots_breaking_at(set.slots, set.count, regs->epc);
}

/* A trigger fires ahead of the page fault that would bring in the code, or the old value. */
static void fault_in(struct pt_regs *regs)
{
	const struct thread_state user = user_state(regs);
	u32 insn;

	if (!flow_fetch(&user, regs->epc, &insn))
		fault_in_readable((void __user *)regs->epc, sizeof(insn));
	if (regs->badaddr && !user.read(regs->badaddr, &insn, 1))
		fault_in_readable((void __user *)regs->badaddr, 1);
}

enum trap_outcome {
	TRAP_IS_FOREIGN,
	TRAP_IS_HANDLED,
	TRAP_NEEDS_RECORD,
	TRAP_NEEDS_TURN,
	TRAP_IS_HELD, /* the thread must not go on until a watch has moved */
};

static enum stepper_verdict run_stepper(struct thread *thread, struct pt_regs *regs)
{
	const struct thread_state user = user_state(regs);
	struct space *space = thread->space;
	enum stepper_verdict verdict;

	if (!thread->is_stepping) {
		space->traps++;
		thread->traps = space->stepping ? 0 : space->traps;
	}
	verdict = stepper_trap(&thread->stepper, &harts_this()->dbtr, &user, regs->badaddr);
	thread_settle(thread, verdict);
	return verdict;
}

static enum trap_outcome handle_trap(struct thread *thread, struct pt_regs *regs)
{
	const struct space *space = thread->space;
	enum stepper_verdict verdict;

	thread_bring_up_to_date(thread);
	/* A hit that was not taken yet comes first. This instruction will trap again. */
	if (thread->has_hit && thread->is_traced) {
		thread->needs_stop = true;
		return TRAP_IS_HANDLED;
	}
	if (!thread->is_stepping && space->turn && space->turn != current)
		return TRAP_NEEDS_TURN;
	/* It was switched out after the trap, so the kernel may yet abort a restartable sequence.
	 */
	if (!thread->is_stepping && read_thread_flags() & _TIF_RSEQ)
		return TRAP_IS_HANDLED;

	thread->is_held = false;
	verdict = run_stepper(thread, regs);
	/* A breakpoint is reported before its instruction, which can run now. */
	if (verdict == STEPPER_HIT && thread->stepper.hit.access == SDTRIG_EXECUTE &&
	    !thread->needs_stop)
		verdict = run_stepper(thread, regs);
	if (verdict == STEPPER_FOREIGN)
		return TRAP_IS_FOREIGN;
	return thread->is_held ? TRAP_IS_HELD : TRAP_IS_HANDLED;
}

/* With no slots, the trap is from a trigger that has just gone, unless the code is an ebreak. */
static enum trap_outcome handle_first_trap(struct pt_regs *regs)
{
	const struct thread_state user = user_state(regs);
	bool is_stale;
	u32 insn;

	if (task_is_watched(current))
		return TRAP_NEEDS_RECORD;
	triggers_load(current);
	if (flow_fetch(&user, regs->epc, &insn))
		is_stale = !flow_is_ebreak(insn);
	else
		is_stale = regs->badaddr && regs->badaddr != regs->epc;
	return is_stale ? TRAP_IS_HANDLED : TRAP_IS_FOREIGN;
}

static enum trap_outcome try_trap(struct pt_regs *regs)
{
	enum trap_outcome outcome;
	struct thread *thread;
	bool stops;

	guard(irq)();
	thread = thread_find(current);
	if (!thread)
		return handle_first_trap(regs);
	raw_spin_lock(&thread->space->lock);
	outcome = handle_trap(thread, regs);
	triggers_load_thread(thread);
	stops = thread_take_stop(thread);
	raw_spin_unlock(&thread->space->lock);
	if (stops)
		threads_stop_current();
	return outcome;
}

static bool take_turn(bool by_force)
{
	struct thread *thread;
	struct space *space;

	guard(irq)();
	thread = thread_find(current);
	if (!thread)
		return true;
	space = thread->space;
	guard(raw_spinlock)(&space->lock);
	if (by_force || !space->turn)
		space->turn = current;
	space->has_waiters |= space->turn != current;
	return space->turn == current;
}

/* Returns false if a signal came first. */
static bool await_turn(void)
{
	const long left =
		wait_event_interruptible_timeout(turn_waiters, take_turn(false), TURN_PATIENCE);

	return left > 0 || (!left && take_turn(true));
}

bool traps_handle(struct pt_regs *regs)
{
	enum trap_outcome outcome;

	fault_in(regs);
	do {
		outcome = try_trap(regs);
	} while ((outcome == TRAP_NEEDS_RECORD && !thread_add(current, current->mm, false)) ||
		 (outcome == TRAP_NEEDS_TURN && await_turn()));
	if (outcome == TRAP_IS_HELD)
		schedule_timeout_interruptible(1);
	/* An instruction that has not run traps again. */
	return outcome != TRAP_IS_FOREIGN;
}
