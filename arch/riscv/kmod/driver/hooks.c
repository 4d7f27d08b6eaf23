// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Attaches the module to an unmodified kernel, for as long as anyone has the device open.
 *
 * A trigger raises the same exception as ebreak. No die notifier sees it, and the trap handler
 * cannot be probed. But the handler first offers it to uprobes, and returns to the program if they
 * take it. A kprobe diverts that call, so no SIGTRAP is ever raised and uprobes are not confused.
 */
#include "arch/riscv/kmod/driver/hooks.h"

#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/sched/task_stack.h>
#include <linux/tracepoint.h>

#include "arch/riscv/kmod/calls.h"
#include "arch/riscv/kmod/driver/traps.h"
#include "arch/riscv/kmod/driver/triggers.h"
#include "arch/riscv/kmod/report.h"
#include "daemon/ipc/capture_limits.h"

#if !defined(CONFIG_KPROBES) || !defined(CONFIG_UPROBES) || !defined(CONFIG_TRACEPOINTS)
#error "The kernel must have CONFIG_KPROBES and CONFIG_UPROBE_EVENTS"
#endif

struct linux_binprm;

static unsigned int users, call_users;

/* Runs in place of the probed function, as an ordinary call from the trap handler. */
static int take_trap(struct pt_regs *regs)
{
	const bool interrupts_were_off = irqs_disabled();
	bool ours;

	local_irq_enable();
	ours = traps_handle(regs);
	if (interrupts_were_off)
		local_irq_disable();
	module_put(THIS_MODULE);
	return ours;
}

static int divert(struct kprobe *probe, struct pt_regs *kernel_regs)
{
	if (!traps_may_own(current_pt_regs()))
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
	triggers_on_switch(next);
}

static void on_signal(void *data, int signal, struct kernel_siginfo *info,
		      struct k_sigaction *action)
{
	struct space *space = space_find(current->mm);

	triggers_on_signal();
	if (space && signal < 32 && CRASH_SIGNALS & BIT(signal) &&
	    action->sa.sa_handler == SIG_DFL) {
		const u64 detail = info->si_code <= SI_USER ? info->si_pid : (u64)info->si_addr;

		report_crash(space, &(struct signal_cause){ signal, info->si_code, detail });
	}
}

static void on_call_exit(void *data, struct pt_regs *regs, long result)
{
	struct space *space;

	guard(rcu)();
	space = space_find(current->mm);
	if (space && calls_on_exit(space, regs, result))
		threads_stop_current();
}

static void on_exit(void *data, struct task_struct *task)
{
	triggers_on_exit_or_exec();
}

static void on_exec(void *data, struct task_struct *task, pid_t old_pid,
		    struct linux_binprm *binary)
{
	triggers_on_exit_or_exec();
}

/* These tracepoints are not exported, so they are found by name. */
struct hook {
	const char *name;
	void *function;
	struct tracepoint *point;
};

static struct hook hooks[] = {
	{ "sched_switch", on_switch },
	{ "signal_deliver", on_signal },
	{ "sched_process_exit", on_exit },
	{ "sched_process_exec", on_exec },
};

static struct hook call_hook = { "sys_exit", on_call_exit };

static void match_tracepoint(struct tracepoint *point, void *context)
{
	struct hook *hook = context;

	if (!strcmp(point->name, hook->name))
		hook->point = point;
}

static int attach_hook(struct hook *hook)
{
	if (!hook->point)
		for_each_kernel_tracepoint(match_tracepoint, hook);
	return hook->point ? tracepoint_probe_register(hook->point, hook->function, NULL) : -ENOENT;
}

static void detach_hook(const struct hook *hook)
{
	tracepoint_probe_unregister(hook->point, hook->function, NULL);
}

static void detach(unsigned int count)
{
	while (count--)
		detach_hook(&hooks[count]);
	unregister_kprobe(&trap_probe);
}

static int attach(void)
{
	int error = probe_traps();
	unsigned int i;

	for (i = 0; !error && i < ARRAY_SIZE(hooks); i++) {
		error = attach_hook(&hooks[i]);
		if (error)
			detach(i);
	}
	return error;
}

int hooks_get(void)
{
	const int error = users ? 0 : attach();

	users += !error;
	return error;
}

void hooks_put(void)
{
	if (--users)
		return;
	/* Without the hooks, nothing would remove the record of a thread that exits. */
	threads_clear();
	detach(ARRAY_SIZE(hooks));
}

int hooks_get_calls(void)
{
	const int error = call_users ? 0 : attach_hook(&call_hook);

	call_users += !error;
	return error;
}

void hooks_put_calls(void)
{
	if (!--call_users)
		detach_hook(&call_hook);
}
