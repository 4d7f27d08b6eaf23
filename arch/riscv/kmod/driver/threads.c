// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Keeps the record of each thread that has trapped, and acts on its stepper's verdicts. */
#include "arch/riscv/kmod/driver/threads.h"

#include <linux/slab.h>

#include "arch/riscv/kmod/harts.h"
#include "arch/riscv/kmod/memory.h"
#include "arch/riscv/kmod/report.h"

static DEFINE_RAW_SPINLOCK(table_lock);
static DEFINE_HASHTABLE(table, 10);

DECLARE_WAIT_QUEUE_HEAD(turn_waiters);

static void wake_turn_waiters(struct irq_work *work)
{
	wake_up_all(&turn_waiters);
}

/* The scheduler's hook cannot wake a thread itself. */
static DEFINE_IRQ_WORK(turn_ended, wake_turn_waiters);

struct thread *thread_find(const struct task_struct *task)
{
	struct thread *thread;

	hash_for_each_possible_rcu(table, thread, node, (unsigned long)task)
		if (thread->task == task)
			return thread;
	return NULL;
}

void task_collect_slots(const struct task_struct *task, struct debugd_sdtrig_set *set)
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
	task_collect_slots(thread->task, &set);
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
void thread_settle(struct thread *thread, enum stepper_verdict verdict)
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
void thread_replace_own(struct thread *thread, struct session *session,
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
	thread_settle(thread, STEPPER_RESUME);
}

void thread_bring_up_to_date(struct thread *thread)
{
	if (thread->is_traced && !(READ_ONCE(thread->task->ptrace) & PT_SEIZED))
		thread_replace_own(thread, NULL, NULL);
	if (thread->stepper.state == STEPPER_ARMED && thread->generation != watches_generation())
		update_slots(thread);
}

/* What PTRACE_INTERRUPT does. Detaching undoes it, under the signal lock that the caller holds. */
void task_request_stop(struct task_struct *task)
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
	task_request_stop(current);
}

bool thread_take_stop(struct thread *thread)
{
	const bool needs_stop = thread->needs_stop;

	thread->needs_stop = false;
	return needs_stop;
}

/* Where the signal lock can only be tried, the next switch tries again. */
void thread_try_to_stop(struct thread *thread)
{
	struct task_struct *task = thread->task;

	if (!thread->needs_stop)
		return;
	if (task_is_traced(task)) {
		thread->needs_stop = false;
	} else if (spin_trylock(&task->sighand->siglock)) {
		thread->needs_stop = false;
		task_request_stop(task);
		spin_unlock(&task->sighand->siglock);
	}
}

bool task_is_watched(const struct task_struct *task)
{
	struct debugd_sdtrig_set set;

	set.count = 0;
	task_collect_slots(task, &set);
	return set.count;
}

/* Without the device's lock, the last watch and the hooks may go while this sleeps. */
int thread_add(struct task_struct *task, struct mm_struct *mm, bool has_device_lock)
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
		} else if (!thread_find(task) && (has_device_lock || task_is_watched(task))) {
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
	thread_replace_own(thread, NULL, NULL);
}

static void free_thread(struct thread *thread)
{
	space_put(thread->space);
	kfree_rcu(thread, rcu);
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
			thread_replace_own(thread, NULL, NULL);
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

void threads_remove_current(void)
{
	struct thread *thread;

	scoped_guard(raw_spinlock_irqsave, &table_lock) {
		thread = thread_find(current);
		if (thread)
			unlink_thread(thread);
	}
	if (thread)
		free_thread(thread);
}
