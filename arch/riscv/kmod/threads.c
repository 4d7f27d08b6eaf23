// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Keeps the slots of each watched thread, and acts on its traps, signals, switches and exit.
 *
 * Locks nest in this order: the run queue's or the signal lock, table_lock, a thread's lock, the
 * sample queue's lock. */
#include "arch/riscv/kmod/threads.h"

#include <linux/hashtable.h>
#include <linux/pagemap.h>
#include <linux/ptrace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "arch/riscv/kmod/harts.h"

#define STATUS_EXECUTABLE_IS_READABLE BIT(19) /* sstatus.MXR */

enum delivery {
	DELIVER_STOP,	/* the thread stops for its tracer */
	DELIVER_KEEP,	/* it watches itself: the last hit is kept */
	DELIVER_SAMPLE, /* it met the machine's slots */
};

struct thread {
	struct hlist_node node;
	struct rcu_head rcu;
	struct task_struct *task; /* no reference: its exit removes the entry */
	struct session *session;
	enum delivery delivery;

	raw_spinlock_t lock;
	struct stepper stepper;
	bool has_hit, stop_requested, out_of_turn;
};

static DEFINE_RAW_SPINLOCK(table_lock);
static DEFINE_HASHTABLE(table, 10);
/* Stands for every thread that has no entry. One gets a copy at its first trap. */
static struct thread __rcu *machine;

static struct thread *find(const struct task_struct *task)
{
	struct thread *thread;

	hash_for_each_possible_rcu(table, thread, node, (unsigned long)task)
		if (thread->task == task)
			return thread;
	return NULL;
}

static struct thread *find_or_machine(const struct task_struct *task)
{
	return find(task) ?: task->flags & PF_KTHREAD ? NULL : rcu_dereference_raw(machine);
}

static bool read_user(u64 address, void *buffer, unsigned int size)
{
	const unsigned long cause = current->thread.bad_cause;
	bool done;

	if (!copy_from_user_nofault(buffer, u64_to_user_ptr(address), size))
		return true;
	/* Code may be execute-only, as a uprobe's copy of its instruction is. */
	guard(irqsave)();
	csr_set(CSR_STATUS, STATUS_EXECUTABLE_IS_READABLE);
	done = !copy_from_user_nofault(buffer, u64_to_user_ptr(address), size);
	csr_clear(CSR_STATUS, STATUS_EXECUTABLE_IS_READABLE);
	/* Uprobes would take our fault for the instruction's, and run it again. */
	current->thread.bad_cause = cause;
	return done;
}

static bool is_in_uprobe(const struct task_struct *task)
{
	return task->utask && task->utask->active_uprobe;
}

static struct user_state state_of(const struct pt_regs *regs)
{
	return (struct user_state){ (const u64 *)regs, read_user };
}

static void complete_hit(struct thread *thread)
{
	struct debugd_sdtrig_hit *hit = &thread->stepper.hit;

	hit->tid = task_pid_nr(current);
	hit->pid = task_tgid_nr(current);
	hit->cpu = smp_processor_id();
	hit->time = ktime_get_mono_fast_ns();
	memcpy(hit->comm, current->comm, sizeof(hit->comm));
	/* A uprobe runs a copy of its instruction. */
	if (is_in_uprobe(current))
		hit->registers[0] = current->utask->vaddr;
	if (thread->delivery == DELIVER_SAMPLE) {
		/* Whole-machine hits take no turns. Each process has its own bytes at the address,
		 * so another stepping thread is no sign of a race. */
		hit->flags &= ~DEBUGD_SDTRIG_RACED;
		hit->flags |= get_nr_threads(current) > 1 ? DEBUGD_SDTRIG_RACED : 0;
		session_enqueue(thread->session, &thread->stepper);
	} else {
		thread->has_hit = true;
		thread->stop_requested = thread->delivery == DELIVER_KEEP;
	}
}

/* Acts on the stepper's verdict: takes or gives up the turn, and delivers a hit. A hit is always
 * the current thread's. */
static void settle(struct thread *thread, enum stepper_verdict verdict)
{
	struct session *session = thread->session;
	struct stepper *stepper = &thread->stepper;
	const bool stepping = stepper->state == STEPPER_STEPPING;
	/* A sequence that spins may be waiting for another thread's write. */
	const bool out_of_turn =
		stepping && (stepper->flow.spins || READ_ONCE(session->turn) != thread->task);

	if (verdict == STEPPER_HIT)
		complete_hit(thread);
	if (out_of_turn != thread->out_of_turn)
		atomic_add(out_of_turn ? 1 : -1, &session->out_of_turn);
	thread->out_of_turn = out_of_turn;
	if (stepping && atomic_read(&session->out_of_turn))
		stepper->hit.flags |= DEBUGD_SDTRIG_RACED;
	if (out_of_turn || !(stepping || thread->has_hit))
		session_end_turn(session, thread->task);
}

static void replace_slots(struct thread *thread, const struct debugd_sdtrig_slot *slots,
			  unsigned int count)
{
	if (thread->has_hit && thread->delivery == DELIVER_STOP)
		atomic64_inc(&thread->session->lost);
	thread->has_hit = false;
	stepper_set(&thread->stepper, slots, count);
	settle(thread, STEPPER_RESUME);
}

static bool needs_stop(const struct thread *thread)
{
	return thread->has_hit && !thread->stop_requested;
}

/* What PTRACE_INTERRUPT does. Detaching undoes it, under the signal lock that the caller holds. */
static void request_stop(struct thread *thread)
{
	struct task_struct *task = thread->task;

	if (!needs_stop(thread) || !(task->ptrace & PT_SEIZED) || task->flags & PF_EXITING)
		return;
	thread->stop_requested = true;
	task->jobctl |= JOBCTL_TRAP_STOP;
	/* A signal could make a uprobe start again. It looks for one when it has finished. */
	if (!is_in_uprobe(task))
		set_tsk_thread_flag(task, TIF_SIGPENDING);
}

static void drop_if_untraced(struct thread *thread)
{
	if (thread->delivery == DELIVER_STOP && !(READ_ONCE(thread->task->ptrace) & PT_SEIZED))
		replace_slots(thread, NULL, 0);
}

/* With table_lock held. */
static void remove(struct thread *thread)
{
	hash_del_rcu(&thread->node);
	scoped_guard(raw_spinlock, &thread->lock)
		replace_slots(thread, NULL, 0);
	kfree_rcu(thread, rcu);
}

static struct thread *thread_new(struct session *session, struct task_struct *task,
				 enum delivery delivery)
{
	struct thread *thread = kzalloc(sizeof(*thread), GFP_KERNEL_ACCOUNT);

	if (!thread)
		return NULL;
	thread->task = task;
	thread->session = session;
	thread->delivery = delivery;
	raw_spin_lock_init(&thread->lock);
	return thread;
}

/* With interrupts off. */
static void load(struct task_struct *task)
{
	struct thread *thread = find_or_machine(task);

	if (!thread) {
		harts_load(NULL);
		return;
	}
	guard(raw_spinlock)(&thread->lock);
	harts_load(&thread->stepper);
}

static void load_current(void *unused)
{
	guard(irqsave)();
	load(current);
}

int threads_set(struct session *session, struct task_struct *task,
		const struct debugd_sdtrig_set *set)
{
	struct thread *fresh __free(kfree) =
		thread_new(session, task, task == current ? DELIVER_KEEP : DELIVER_STOP);
	struct thread *thread;

	if (!fresh)
		return -ENOMEM;
	guard(raw_spinlock_irq)(&table_lock);
	thread = find(task);
	/* It may be past the hook that would remove the entry. */
	if (task->flags & PF_EXITING)
		return -ESRCH;
	if (rcu_access_pointer(machine) ||
	    (thread && thread->session != session && thread->stepper.count))
		return -EBUSY;
	if (thread && (thread->session != session || !set->count)) {
		remove(thread);
		thread = NULL;
	}
	if (!thread && set->count) {
		thread = no_free_ptr(fresh);
		hash_add_rcu(table, &thread->node, (unsigned long)task);
	}
	if (thread) {
		guard(raw_spinlock)(&thread->lock);
		replace_slots(thread, set->slots, set->count);
	}
	if (task == current)
		load(task);
	return 0;
}

int threads_take(struct session *session, struct task_struct *task, struct debugd_sdtrig_hit *hit)
{
	struct thread *thread;

	guard(rcu)();
	thread = find(task);
	if (!thread || thread->session != session)
		return -ENODATA;
	guard(raw_spinlock_irq)(&thread->lock);
	if (!thread->has_hit)
		return -ENODATA;
	*hit = thread->stepper.hit;
	thread->has_hit = false;
	settle(thread, STEPPER_RESUME);
	return 0;
}

/* Removes the session's entries, and makes `fresh` the machine's slots if they are its own. */
static int replace_all(struct session *session, struct thread *fresh)
{
	struct thread *old, *thread;
	struct hlist_node *next;
	unsigned int bucket;

	scoped_guard(raw_spinlock_irq, &table_lock) {
		old = rcu_dereference_protected(machine, lockdep_is_held(&table_lock));
		if (old && old->session != session)
			return fresh ? -EBUSY : 0;
		hash_for_each(table, bucket, thread, node)
			if (fresh && thread->session != session)
				return -EBUSY;
		hash_for_each_safe(table, bucket, next, thread, node) {
			if (thread->session != session)
				continue;
			/* Its instruction may have run, on bytes that stay watched. */
			if (fresh && READ_ONCE(thread->stepper.state) == STEPPER_STEPPING)
				atomic64_inc(&session->lost);
			remove(thread);
		}
		rcu_assign_pointer(machine, fresh);
	}
	on_each_cpu(load_current, NULL, true);
	if (old)
		kfree_rcu(old, rcu);
	return 0;
}

int threads_set_machine(struct session *session, const struct debugd_sdtrig_set *set)
{
	struct thread *fresh;
	int error;

	if (!set->count)
		return replace_all(session, NULL);
	fresh = thread_new(session, NULL, DELIVER_SAMPLE);
	if (!fresh)
		return -ENOMEM;
	stepper_set(&fresh->stepper, set->slots, set->count);
	error = session_make_queue(session) ?: replace_all(session, fresh);
	if (error)
		kfree(fresh);
	return error;
}

void threads_forget(struct session *session)
{
	replace_all(session, NULL);
	WRITE_ONCE(session->closed, true);
	wake_up_all(&session->changed);
	/* The first call waits for traps that have not reached the hook yet, and the second for
	 * threads that are inside it. */
	if (IS_ENABLED(CONFIG_PREEMPTION))
		synchronize_rcu_tasks();
	synchronize_rcu_expedited();
}

bool threads_may_own_trap(const struct pt_regs *regs)
{
	const struct user_state user = state_of(regs);
	const struct thread *thread = find_or_machine(current);
	u32 insn;

	if (!flow_fetch(&user, regs->epc, &insn) || !flow_is_ebreak(insn))
		return true;
	return thread && (thread->stepper.state == STEPPER_STEPPING ||
			  stepper_breaks_at(&thread->stepper, regs->epc));
}

/* A trigger fires ahead of the page fault that would bring in the code, or the old value. */
static void fault_in(const struct pt_regs *regs)
{
	const struct user_state user = state_of(regs);
	u32 insn;

	if (!flow_fetch(&user, regs->epc, &insn))
		fault_in_readable((void __user *)regs->epc, sizeof(insn));
	if (regs->badaddr && !read_user(regs->badaddr, &insn, 1))
		fault_in_readable((void __user *)regs->badaddr, 1);
}

static void copy_machine_slots(void)
{
	struct thread *fresh __free(kfree) = thread_new(NULL, current, DELIVER_SAMPLE);
	struct thread *pattern;

	guard(raw_spinlock_irq)(&table_lock);
	pattern = rcu_dereference_protected(machine, lockdep_is_held(&table_lock));
	if (!fresh || !pattern || find(current))
		return;
	fresh->session = pattern->session;
	fresh->stepper = pattern->stepper;
	hash_add_rcu(table, &no_free_ptr(fresh)->node, (unsigned long)current);
}

/* Returns a reference to the session in which the current thread takes turns, or NULL. */
static struct session *session_of_turns(void)
{
	struct thread *thread;

	guard(rcu)();
	thread = find(current);
	if (!thread || thread->delivery != DELIVER_STOP)
		return NULL;
	kref_get(&thread->session->ref);
	return thread->session;
}

/* With interrupts off. */
static bool handle_trap(struct thread *thread, const struct pt_regs *regs)
{
	const struct user_state user = state_of(regs);
	enum stepper_verdict verdict = STEPPER_RESUME;

	scoped_guard(raw_spinlock, &thread->lock) {
		drop_if_untraced(thread);
		/* A hit that was not taken yet comes first. This instruction will trap again. */
		if (thread->has_hit && thread->delivery == DELIVER_STOP)
			thread->stop_requested = false;
		else
			verdict =
				stepper_trap(&thread->stepper, harts_this(), &user, regs->badaddr);
		settle(thread, verdict);
		harts_load(&thread->stepper);
	}
	if (needs_stop(thread)) {
		guard(spinlock)(&current->sighand->siglock);
		request_stop(thread);
	}
	return verdict != STEPPER_FOREIGN;
}

/* With no slots, the trap is from a trigger that has just gone, unless the code is an ebreak. */
static bool is_stale_trap(const struct pt_regs *regs)
{
	const struct user_state user = state_of(regs);
	u32 insn;

	if (flow_fetch(&user, regs->epc, &insn))
		return !flow_is_ebreak(insn);
	return regs->badaddr && regs->badaddr != regs->epc;
}

bool threads_on_trap(struct pt_regs *regs)
{
	struct session *session;
	struct thread *thread;
	bool ours = true;

	fault_in(regs);
	scoped_guard(rcu)
		thread = find(current);
	if (!thread && rcu_access_pointer(machine))
		copy_machine_slots();

	session = session_of_turns();
	if (!session || session_await_turn(session)) {
		guard(irq)();
		thread = find(current);
		ours = thread ? handle_trap(thread, regs) : is_stale_trap(regs);
		if (session && (!thread || thread->session != session))
			session_end_turn(session, current);
	}
	if (session)
		session_put(session);
	return ours;
}

/* The current thread may not go on from where it is. */
static void interrupt(struct thread *thread)
{
	const struct user_state user = state_of(current_pt_regs());
	struct stepper *stepper = &thread->stepper;

	drop_if_untraced(thread);
	if (stepper->state == STEPPER_STEPPING)
		settle(thread, stepper_interrupt(stepper, &user));
	else if (stepper->state == STEPPER_SUSPENDED && thread->delivery != DELIVER_STOP)
		stepper_set(stepper, stepper->slots, stepper->count);
}

/* Under the run queue's lock the signal lock can only be tried. The next switch tries again. */
static void try_to_request_stop(struct thread *thread)
{
	struct task_struct *task = thread->task;

	if (needs_stop(thread) && !task_is_traced(task) && spin_trylock(&task->sighand->siglock)) {
		request_stop(thread);
		spin_unlock(&task->sighand->siglock);
	}
}

void threads_on_switch(struct task_struct *next)
{
	struct thread *thread = find(current);

	if (thread) {
		guard(raw_spinlock)(&thread->lock);
		interrupt(thread);
		try_to_request_stop(thread);
	}
	thread = find(next);
	if (thread) {
		guard(raw_spinlock)(&thread->lock);
		drop_if_untraced(thread);
		try_to_request_stop(thread);
	}
	load(next);
}

void threads_on_signal(void)
{
	struct thread *thread = find(current);

	if (!thread)
		return;
	guard(raw_spinlock)(&thread->lock);
	interrupt(thread);
	request_stop(thread);
	harts_load(&thread->stepper);
}

void threads_on_exit_or_exec(void)
{
	struct thread *thread;

	guard(raw_spinlock_irqsave)(&table_lock);
	thread = find(current);
	if (thread) {
		remove(thread);
		load(current);
	}
}
