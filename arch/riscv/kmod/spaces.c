// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Keeps a record for each address space that has a watch, or a thread that has trapped. */
#include "arch/riscv/kmod/spaces.h"

#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

DEFINE_HASHTABLE(spaces, SPACES_HASH_BITS);
static DEFINE_RAW_SPINLOCK(spaces_lock);

struct space *space_get(struct mm_struct *mm)
{
	struct space *fresh __free(kfree) = kzalloc(sizeof(*fresh), GFP_KERNEL_ACCOUNT);
	struct space *space;

	guard(raw_spinlock_irq)(&spaces_lock);
	space = space_find(mm);
	if (space) {
		refcount_inc(&space->users);
	} else if (fresh) {
		space = no_free_ptr(fresh);
		/* Otherwise another process could get an mm_struct at the same address. */
		mmgrab(mm);
		space->mm = mm;
		refcount_set(&space->users, 1);
		INIT_LIST_HEAD(&space->watches);
		raw_spin_lock_init(&space->lock);
		hash_add_rcu(spaces, &space->node, (unsigned long)mm);
	}
	return space;
}

/* The main thread may have exited. */
static struct mm_struct *get_memory(struct pid *process)
{
	struct task_struct *leader, *thread;

	guard(rcu)();
	leader = pid_task(process, PIDTYPE_TGID);
	if (!leader)
		return NULL;
	for_each_thread(leader, thread) {
		struct mm_struct *mm = get_task_mm(thread);

		if (mm)
			return mm;
	}
	return NULL;
}

struct space *space_get_of_process(struct pid *process)
{
	struct mm_struct *mm = get_memory(process);
	struct space *space;

	if (!mm)
		return ERR_PTR(-ESRCH);
	space = space_get(mm);
	mmput(mm);
	return space ?: ERR_PTR(-ENOMEM);
}

void space_put(struct space *space)
{
	scoped_guard(raw_spinlock_irqsave, &spaces_lock) {
		if (!refcount_dec_and_test(&space->users))
			return;
		hash_del_rcu(&space->node);
	}
	mmdrop(space->mm);
	kfree_rcu(space, rcu);
}
