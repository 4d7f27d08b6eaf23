// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Gives each hart the triggers of the thread that it runs. */
#include "arch/riscv/kmod/driver/triggers.h"

#include <linux/sched/task_stack.h>

#include "arch/riscv/kmod/harts.h"
#include "arch/riscv/kmod/memory.h"
#include "arch/riscv/kmod/report.h"
#include "arch/riscv/kmod/supervisor.h"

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

void triggers_load_thread(struct thread *thread)
{
	struct dbtr_set triggers;

	thread_bring_up_to_date(thread);
	load_triggers(thread->task, &triggers,
		      stepper_triggers(&thread->stepper, &harts_this()->dbtr, &triggers));
}

void triggers_load(struct task_struct *task)
{
	struct thread *thread = thread_find(task);
	struct debugd_sdtrig_set set;
	struct dbtr_set triggers;
	bool fits = true;
	unsigned int i;

	if (thread) {
		guard(raw_spinlock)(&thread->space->lock);
		thread_try_to_stop(thread);
		triggers_load_thread(thread);
		return;
	}
	set.count = 0;
	triggers.count = 0;
	task_collect_slots(task, &set);
	for (i = 0; i < set.count; i++)
		fits &= dbtr_add_slot(&harts_this()->dbtr, &triggers, &set.slots[i]);
	load_triggers(task, &triggers, fits);
}

/* The current thread may not go on from where it is. */
static void interrupt(struct thread *thread)
{
	const struct thread_state user = user_state(current_pt_regs());

	thread_settle(thread, stepper_interrupt(&thread->stepper, &user));
}

void triggers_on_switch(struct task_struct *next)
{
	static const struct dbtr_set none;
	struct thread *thread = thread_find(current);

	if (thread) {
		guard(raw_spinlock)(&thread->space->lock);
		interrupt(thread);
		thread_try_to_stop(thread);
	}
	if (supervisor_is_outdated(next)) {
		/* A step may have taken triggers that the kernel's watches need now. */
		load_triggers(current, &none, true);
		supervisor_load();
	}
	triggers_load(next);
}

static void reload_this_hart(void *unused)
{
	guard(irqsave)();
	triggers_on_switch(current);
}

void triggers_reload(void)
{
	on_each_cpu(reload_this_hart, NULL, true);
}

void triggers_on_signal(void)
{
	struct thread *thread = thread_find(current);

	if (!thread)
		return;
	guard(raw_spinlock)(&thread->space->lock);
	interrupt(thread);
	if (thread_take_stop(thread))
		task_request_stop(current);
	triggers_load_thread(thread);
}

void triggers_on_exit_or_exec(void)
{
	threads_remove_current();
	guard(irqsave)();
	triggers_load(current);
}
