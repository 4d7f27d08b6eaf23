// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Attaches threads.c to an unmodified kernel, for as long as anyone has the device open.
 *
 * A trigger raises the same exception as ebreak. No die notifier sees it, and the trap handler
 * cannot be probed. But the handler first offers it to uprobes, and returns to the program if they
 * take it. A kprobe diverts that call, so no SIGTRAP is ever raised and uprobes are not confused.
 */
#include "arch/riscv/kmod/hooks.h"

#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/sched/task_stack.h>
#include <linux/tracepoint.h>

#include "arch/riscv/kmod/threads.h"

#if !defined(CONFIG_KPROBES) || !defined(CONFIG_UPROBES) || !defined(CONFIG_TRACEPOINTS)
#error "The kernel must have CONFIG_KPROBES and CONFIG_UPROBE_EVENTS"
#endif

struct linux_binprm;

static DEFINE_MUTEX(users_lock);
static unsigned int users;

/* Runs in place of the probed function, as an ordinary call from the trap handler. */
static int take_trap(struct pt_regs *regs)
{
	const bool interrupts_were_off = irqs_disabled();
	bool ours;

	local_irq_enable();
	ours = threads_on_trap(regs);
	if (interrupts_were_off)
		local_irq_disable();
	module_put(THIS_MODULE);
	return ours;
}

static int divert(struct kprobe *probe, struct pt_regs *kernel_regs)
{
	if (!threads_may_own_trap(current_pt_regs()))
		return 0;
	__module_get(THIS_MODULE);
	/* The compiler may have left out an argument that the probed function does not use. */
	kernel_regs->a0 = (unsigned long)current_pt_regs();
	instruction_pointer_set(kernel_regs, (unsigned long)take_trap);
	return 1;
}

static struct kprobe trap_probe;

static int probe_traps(void)
{
	trap_probe = (struct kprobe){
		.symbol_name = "uprobe_post_sstep_notifier",
		/* Past the two instructions that are ftrace's, and ahead of the prologue. */
		.offset = IS_ENABLED(CONFIG_DYNAMIC_FTRACE) ? 8 : 0,
		.pre_handler = divert,
	};
	return register_kprobe(&trap_probe);
}

static void on_switch(void *data, bool preempt, struct task_struct *prev, struct task_struct *next,
		      unsigned int prev_state)
{
	threads_on_switch(next);
}

static void on_signal(void *data, int signal, struct kernel_siginfo *info,
		      struct k_sigaction *action)
{
	threads_on_signal();
}

static void on_exit(void *data, struct task_struct *task)
{
	threads_on_exit_or_exec();
}

static void on_exec(void *data, struct task_struct *task, pid_t old_pid,
		    struct linux_binprm *binary)
{
	threads_on_exit_or_exec();
}

/* These tracepoints are not exported, so they are found by name. */
static struct hook {
	const char *name;
	void *function;
	struct tracepoint *point;
} hooks[] = {
	{ "sched_switch", on_switch },
	{ "signal_deliver", on_signal },
	{ "sched_process_exit", on_exit },
	{ "sched_process_exec", on_exec },
};

static void match_tracepoint(struct tracepoint *point, void *context)
{
	struct hook *hook = context;

	if (!strcmp(point->name, hook->name))
		hook->point = point;
}

static void detach(unsigned int count)
{
	while (count--)
		tracepoint_probe_unregister(hooks[count].point, hooks[count].function, NULL);
	unregister_kprobe(&trap_probe);
}

static int attach(void)
{
	int error = probe_traps();
	unsigned int i;

	for (i = 0; !error && i < ARRAY_SIZE(hooks); i++) {
		struct hook *hook = &hooks[i];

		for_each_kernel_tracepoint(match_tracepoint, hook);
		error = hook->point ? tracepoint_probe_register(hook->point, hook->function, NULL) :
				      -ENOENT;
		if (error)
			detach(i);
	}
	return error;
}

int hooks_get(void)
{
	int error;

	guard(mutex)(&users_lock);
	error = users ? 0 : attach();
	if (!error)
		users++;
	return error;
}

void hooks_put(void)
{
	guard(mutex)(&users_lock);
	if (!--users)
		detach(ARRAY_SIZE(hooks));
}
