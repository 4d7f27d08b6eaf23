// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Sets the slots of a traced thread, and hands its hits to its tracer. */
#include "arch/riscv/kmod/driver/traced.h"

#include <linux/sched/mm.h>

#include "arch/riscv/kmod/driver/triggers.h"
#include "arch/riscv/kmod/harts.h"

static int set_own(struct session *session, struct task_struct *task,
		   const struct debugd_sdtrig_set *set, const struct dbtr *weakest)
{
	struct thread *thread;

	guard(irq)();
	thread = thread_find(task);
	if (!thread)
		return set->count ? -ESRCH : 0;
	if (!watches_fit(weakest, thread->space, task_pid(task), set, NULL))
		return -ENOSPC;
	guard(raw_spinlock)(&thread->space->lock);
	thread_bring_up_to_date(thread);
	if (thread->session && thread->session != session)
		return -EBUSY;
	thread_replace_own(thread, session, set);
	if (task == current)
		triggers_load_thread(thread);
	return 0;
}

int traced_set(struct session *session, struct task_struct *task,
	       const struct debugd_sdtrig_set *set)
{
	const struct dbtr weakest = harts_weakest();
	struct mm_struct *mm = get_task_mm(task);
	int error;

	if (!mm)
		return -ESRCH;
	error = set->count ? thread_add(task, mm, true) : 0;
	mmput(mm);
	return error ?: set_own(session, task, set, &weakest);
}

int traced_take(struct session *session, struct task_struct *task, struct debugd_sdtrig_hit *hit)
{
	struct thread *thread;

	guard(irq)();
	thread = thread_find(task);
	if (!thread)
		return -ENODATA;
	guard(raw_spinlock)(&thread->space->lock);
	if (thread->session != session || !thread->has_hit)
		return -ENODATA;
	*hit = thread->hit;
	thread->has_hit = false;
	thread_settle(thread, STEPPER_RESUME);
	return 0;
}
