// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Gives each user-mode thread its triggers, and acts on its traps, signals, switches and exit.
 *
 * A thread gets a record at its first trap, or when a tracer gives it slots. A step ends or is
 * given up whenever its thread leaves the hart, so slots change only between steps.
 *
 * Locks nest in this order: the run queue's or the signal lock, table_lock, a space's lock, a
 * ring's lock.
 */
#include "arch/riscv/kmod/threads.h"

#include <linux/pagemap.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>

#include "arch/riscv/kmod/harts.h"
#include "arch/riscv/kmod/memory.h"
#include "arch/riscv/kmod/report.h"
#include "arch/riscv/kmod/stepper.h"
#include "arch/riscv/kmod/supervisor.h"

/* The wait is bounded, because a tracer may wait for this thread to stop before it takes the hit of
 * the thread that has the turn. */
#define TURN_PATIENCE HZ

#ifndef _TIF_RSEQ
#define _TIF_RSEQ _TIF_NOTIFY_RESUME
#endif

struct thread {
	struct hlist_node node;
	struct rcu_head rcu;
	struct task_struct *task; /* no reference: its exit removes the record */
	struct space *space;

	/* Its own slots, which come first among the stepper's, and the hit on those. */
	struct session *session;
	struct debugd_sdtrig_set own;
	bool is_traced; /* if not, it has set them itself, and does not stop */
	bool has_hit;
	struct debugd_sdtrig_hit hit;

	u64 generation; /* of the watches that the stepper's slots are from */
	struct stepper stepper;
	bool is_stepping, needs_stop, is_held;
	/* The space's count at the start of this access, or 0 if another was under way then. */
	u64 traps;
};

static DEFINE_RAW_SPINLOCK(table_lock);
static DEFINE_HASHTABLE(table, 10);

static DECLARE_WAIT_QUEUE_HEAD(turn_waiters);

static void wake_turn_waiters(struct irq_work *work)
{
	wake_up_all(&turn_waiters);
}

/* The scheduler's hook cannot wake a thread itself. */
static DEFINE_IRQ_WORK(turn_ended, wake_turn_waiters);

static struct thread *find(const struct task_struct *task)
{
	struct thread *thread;

	hash_for_each_possible_rcu(table, thread, node, (unsigned long)task)
		if (thread->task == task)
			return thread;
	return NULL;
}

/* Adds the slots of the watches that cover the task. */
static void collect(const struct task_struct *task, struct debugd_sdtrig_set *set)
{
	const struct space *space;

	if (!task->mm || task->flags & PF_KTHREAD)
		return;
	space = space_find(task->mm);
	watches_collect(&machine_watches, task, set);
	if (space)
		watches_collect(&space->watches, task, set);
}

static void update_slots(struct thread *thread)
{
	struct debugd_sdtrig_set set = thread->own;

	thread->generation = watches_generation();
	collect(thread->task, &set);
	stepper_set(&thread->stepper, set.slots, set.count);
}

static void end_turn(struct thread *thread)
{
	struct space *space = thread->space;

	if (space->turn != thread->task)
		return;
	space->turn = NULL;
	if (space->has_waiters)
		irq_work_queue(&turn_ended);
	space->has_waiters = false;
}

static void keep_own_hit(struct thread *thread, const struct debugd_sdtrig_hit *hit)
{
	unsigned int i, slots = 0;

	/* A slot that is shared with a watch may fire for more kinds of access. */
	for (i = 0; i < thread->own.count; i++)
		if (thread->own.slots[i].access & hit->access)
			slots |= hit->slots & BIT(i);
	if (!slots && !(hit->flags & DEBUGD_SDTRIG_UNSTEPPED))
		return;
	thread->hit = *hit;
	thread->hit.slots = slots;
	thread->has_hit = true;
	thread->needs_stop |= thread->is_traced;
}

static void pass_on_unstepped(struct thread *thread)
{
	struct stepper *stepper = &thread->stepper;
	const struct debugd_sdtrig_hit *hit = &stepper->hit;

	report_unstepped(&machine_watches, stepper->slots, stepper->count, hit);
	thread->is_held =
		report_unstepped(&thread->space->watches, stepper->slots, stepper->count, hit);
	if (!thread->is_held && thread->is_traced)
		keep_own_hit(thread, hit);
	else
		stepper_retry(stepper);
}

static void pass_on_hit(struct thread *thread)
{
	struct stepper *stepper = &thread->stepper;
	struct debugd_sdtrig_hit *hit = &stepper->hit;
	struct space *space = thread->space;

	/* Its exec or exit is under way, and the hook for that is still to come. */
	if (current->mm != space->mm)
		return;
	if (hit->flags & DEBUGD_SDTRIG_UNSTEPPED) {
		pass_on_unstepped(thread);
		return;
	}
	if (thread->traps != space->traps)
		hit->flags |= DEBUGD_SDTRIG_RACED;
	/* A uprobe runs a copy of its instruction. */
	if (is_in_uprobe(current))
		hit->registers[0] = current->utask->vaddr;
	report_hit(&machine_watches, stepper->slots, stepper->count, hit);
	thread->needs_stop |= report_hit(&space->watches, stepper->slots, stepper->count, hit);
	keep_own_hit(thread, hit);
}

/* Acts on the stepper's verdict: passes a hit on, and takes or gives up the turn. A hit is always
 * the current thread's. */
static void settle(struct thread *thread, enum stepper_verdict verdict)
{
	const struct stepper *stepper = &thread->stepper;
	struct space *space = thread->space;
	bool is_stepping;

	if (verdict == STEPPER_HIT)
		pass_on_hit(thread);
	is_stepping = stepper->state == STEPPER_STEPPING;
	space->stepping += is_stepping - thread->is_stepping;
	thread->is_stepping = is_stepping;
	/* A sequence that spins may be waiting for another thread's write. */
	if ((is_stepping && !stepper->flow.spins) || (thread->has_hit && thread->is_traced))
		space->turn = space->turn ?: thread->task;
	else
		end_turn(thread);
}

/* A step that is under way goes on with the slots that it has. */
static void replace_own(struct thread *thread, struct session *session,
			const struct debugd_sdtrig_set *set)
{
	if (thread->has_hit && thread->is_traced)
		atomic64_inc(&thread->session->lost);
	thread->has_hit = false;
	thread->own.count = 0;
	if (set)
		thread->own = *set;
	thread->session = thread->own.count ? session : NULL;
	thread->is_traced = thread->own.count && thread->task != current;
	thread->generation = 0;
	if (thread->stepper.state == STEPPER_STEPPING)
		return;
	update_slots(thread);
	settle(thread, STEPPER_RESUME);
}

static void bring_up_to_date(struct thread *thread)
{
	if (thread->is_traced && !(READ_ONCE(thread->task->ptrace) & PT_SEIZED))
		replace_own(thread, NULL, NULL);
	if (thread->stepper.state == STEPPER_ARMED && thread->generation != watches_generation())
		update_slots(thread);
}

/* What PTRACE_INTERRUPT does. Detaching undoes it, under the signal lock that the caller holds. */
static void request_stop(struct task_struct *task)
{
	if (!(task->ptrace & PT_SEIZED) || task->flags & PF_EXITING)
		return;
	task->jobctl |= JOBCTL_TRAP_STOP;
	/* A signal could make a uprobe start again. It looks for one when it has finished. */
	if (!is_in_uprobe(task))
		set_tsk_thread_flag(task, TIF_SIGPENDING);
}

void threads_stop_current(void)
{
	guard(spinlock_irqsave)(&current->sighand->siglock);
	request_stop(current);
}

static bool take_stop(struct thread *thread)
{
	const bool needs_stop = thread->needs_stop;

	thread->needs_stop = false;
	return needs_stop;
}

/* Where the signal lock can only be tried, the next switch tries again. */
static void try_to_request_stop(struct thread *thread)
{
	struct task_struct *task = thread->task;

	if (!thread->needs_stop)
		return;
	if (task_is_traced(task)) {
		thread->needs_stop = false;
	} else if (spin_trylock(&task->sighand->siglock)) {
		thread->needs_stop = false;
		request_stop(task);
		spin_unlock(&task->sighand->siglock);
	}
}

static void load_triggers(const struct task_struct *task, const struct dbtr_set *triggers,
			  bool fits)
{
	struct hart *hart = harts_this();
	struct space *space;

	/* A hart that is coming or going runs no user code. */
	if (!hart->is_online || (fits && dbtr_load(&hart->dbtr, triggers)))
		return;
	harts_note_failure();
	space = space_find(task->mm);
	report_loss(&kernel_watches, task);
	report_loss(&machine_watches, task);
	if (space)
		report_loss(&space->watches, task);
}

/* With the space's lock held. */
static void load_thread(struct thread *thread)
{
	struct dbtr_set triggers;

	bring_up_to_date(thread);
	load_triggers(thread->task, &triggers,
		      stepper_triggers(&thread->stepper, &harts_this()->dbtr, &triggers));
}

/* With interrupts off. */
static void load(struct task_struct *task)
{
	struct thread *thread = find(task);
	struct debugd_sdtrig_set set;
	struct dbtr_set triggers;
	bool fits = true;
	unsigned int i;

	if (thread) {
		guard(raw_spinlock)(&thread->space->lock);
		try_to_request_stop(thread);
		load_thread(thread);
		return;
	}
	set.count = 0;
	triggers.count = 0;
	collect(task, &set);
	for (i = 0; i < set.count; i++)
		fits &= dbtr_add_slot(&harts_this()->dbtr, &triggers, &set.slots[i]);
	load_triggers(task, &triggers, fits);
}

/* The current thread may not go on from where it is. */
static void interrupt(struct thread *thread)
{
	const struct thread_state user = user_state(current_pt_regs());

	settle(thread, stepper_interrupt(&thread->stepper, &user));
}

void threads_on_switch(struct task_struct *next)
{
	static const struct dbtr_set none;
	struct thread *thread = find(current);

	if (thread) {
		guard(raw_spinlock)(&thread->space->lock);
		interrupt(thread);
		try_to_request_stop(thread);
	}
	if (supervisor_is_outdated(next)) {
		/* A step may have taken triggers that the kernel's watches need now. */
		load_triggers(current, &none, true);
		supervisor_load();
	}
	load(next);
}

static void reload_this_hart(void *unused)
{
	guard(irqsave)();
	threads_on_switch(current);
}

void threads_reload(void)
{
	on_each_cpu(reload_this_hart, NULL, true);
}

static bool is_watched(const struct task_struct *task)
{
	struct debugd_sdtrig_set set;

	set.count = 0;
	collect(task, &set);
	return set.count;
}

/* Gives the task a record, unless it has one. It may sleep, and without the device's lock the last
 * watch and the hooks may go meanwhile. */
static int add_thread(struct task_struct *task, struct mm_struct *mm, bool has_device_lock)
{
	struct thread *fresh __free(kfree) = kzalloc(sizeof(*fresh), GFP_KERNEL_ACCOUNT);
	struct space *space = fresh ? space_get(mm) : NULL;
	int error = 0;

	if (!space)
		return -ENOMEM;
	fresh->task = task;
	fresh->space = space;
	scoped_guard(raw_spinlock_irq, &table_lock) {
		/* It may be past the hook that would remove the record. */
		if (task->flags & PF_EXITING || task->mm != mm) {
			error = -ESRCH;
		} else if (!find(task) && (has_device_lock || is_watched(task))) {
			hash_add_rcu(table, &no_free_ptr(fresh)->node, (unsigned long)task);
			return 0;
		}
	}
	space_put(space);
	return error;
}

/* Takes the record out of the table, under table_lock. free_thread() follows, without it. */
static void unlink_thread(struct thread *thread)
{
	hash_del_rcu(&thread->node);
	guard(raw_spinlock)(&thread->space->lock);
	stepper_retry(&thread->stepper);
	replace_own(thread, NULL, NULL);
}

static void free_thread(struct thread *thread)
{
	space_put(thread->space);
	kfree_rcu(thread, rcu);
}

static int set_own(struct session *session, struct task_struct *task,
		   const struct debugd_sdtrig_set *set, const struct dbtr *weakest)
{
	struct thread *thread;

	guard(raw_spinlock_irq)(&table_lock);
	thread = find(task);
	if (!thread)
		return set->count ? -ESRCH : 0;
	if (!watches_fit(weakest, thread->space, task_pid(task), set, NULL))
		return -ENOSPC;
	guard(raw_spinlock)(&thread->space->lock);
	bring_up_to_date(thread);
	if (thread->session && thread->session != session)
		return -EBUSY;
	replace_own(thread, session, set);
	if (task == current)
		load_thread(thread);
	return 0;
}

int threads_set(struct session *session, struct task_struct *task,
		const struct debugd_sdtrig_set *set)
{
	const struct dbtr weakest = harts_weakest();
	struct mm_struct *mm = get_task_mm(task);
	int error;

	if (!mm)
		return -ESRCH;
	error = set->count ? add_thread(task, mm, true) : 0;
	mmput(mm);
	return error ?: set_own(session, task, set, &weakest);
}

int threads_take(struct session *session, struct task_struct *task, struct debugd_sdtrig_hit *hit)
{
	struct thread *thread;

	guard(irq)();
	thread = find(task);
	if (!thread)
		return -ENODATA;
	guard(raw_spinlock)(&thread->space->lock);
	if (thread->session != session || !thread->has_hit)
		return -ENODATA;
	*hit = thread->hit;
	thread->has_hit = false;
	settle(thread, STEPPER_RESUME);
	return 0;
}

bool threads_have_room(const struct watch *watch)
{
	const struct dbtr weakest = harts_weakest();
	const struct thread *thread;
	unsigned int bucket;

	guard(rcu)();
	hash_for_each_rcu(table, bucket, thread, node)
		if (thread->own.count && !watches_fit(&weakest, thread->space,
						      task_pid(thread->task), &thread->own, watch))
			return false;
	return true;
}

void threads_forget(const struct session *session)
{
	struct thread *thread;
	unsigned int bucket;

	guard(raw_spinlock_irq)(&table_lock);
	hash_for_each(table, bucket, thread, node) {
		guard(raw_spinlock)(&thread->space->lock);
		if (thread->session == session)
			replace_own(thread, NULL, NULL);
	}
}

static struct thread *unlink_first(struct hlist_head *bucket)
{
	struct thread *thread;

	guard(raw_spinlock_irq)(&table_lock);
	thread = hlist_entry_safe(bucket->first, struct thread, node);
	if (thread)
		unlink_thread(thread);
	return thread;
}

void threads_clear(void)
{
	struct thread *thread;
	unsigned int bucket;

	for (bucket = 0; bucket < HASH_SIZE(table); bucket++)
		while (!hlist_empty(&table[bucket]) && (thread = unlink_first(&table[bucket])))
			free_thread(thread);
	irq_work_sync(&turn_ended);
}

bool threads_may_own_trap(struct pt_regs *regs)
{
	const struct thread_state user = user_state(regs);
	const struct thread *thread;
	struct debugd_sdtrig_set set;
	u32 insn;

	if (!flow_fetch(&user, regs->epc, &insn) || !flow_is_ebreak(insn))
		return true;
	thread = find(current);
	if (thread)
		return thread->is_stepping || stepper_breaks_at(&thread->stepper, regs->epc);
	set.count = 0;
	collect(current, &set);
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
	settle(thread, verdict);
	return verdict;
}

static enum trap_outcome handle_trap(struct thread *thread, struct pt_regs *regs)
{
	const struct space *space = thread->space;
	enum stepper_verdict verdict;

	bring_up_to_date(thread);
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

	if (is_watched(current))
		return TRAP_NEEDS_RECORD;
	load(current);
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
	thread = find(current);
	if (!thread)
		return handle_first_trap(regs);
	raw_spin_lock(&thread->space->lock);
	outcome = handle_trap(thread, regs);
	load_thread(thread);
	stops = take_stop(thread);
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
	thread = find(current);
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

bool threads_on_trap(struct pt_regs *regs)
{
	enum trap_outcome outcome;

	fault_in(regs);
	do {
		outcome = try_trap(regs);
	} while ((outcome == TRAP_NEEDS_RECORD && !add_thread(current, current->mm, false)) ||
		 (outcome == TRAP_NEEDS_TURN && await_turn()));
	if (outcome == TRAP_IS_HELD)
		schedule_timeout_interruptible(1);
	/* An instruction that has not run traps again. */
	return outcome != TRAP_IS_FOREIGN;
}

void threads_on_signal(void)
{
	struct thread *thread = find(current);

	if (!thread)
		return;
	guard(raw_spinlock)(&thread->space->lock);
	interrupt(thread);
	if (take_stop(thread))
		request_stop(current);
	load_thread(thread);
}

void threads_on_exit_or_exec(void)
{
	struct thread *thread;

	scoped_guard(raw_spinlock_irqsave, &table_lock) {
		thread = find(current);
		if (thread)
			unlink_thread(thread);
		load(current);
	}
	if (thread)
		free_thread(thread);
}
