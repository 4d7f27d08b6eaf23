// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Serves the watches on kernel addresses, whose triggers fire in supervisor mode.
 *
 * The kernel offers no hook for a breakpoint exception of its own, and dies of one that it cannot
 * explain. A kprobe would not do: it is skipped while another one runs, and all the code on the way
 * to it could trigger again. So while the kernel is watched, the module takes that exception's
 * place in the table of handlers. Its first act is to switch the triggers off.
 */
#include "arch/riscv/kmod/supervisor.h"

#include <linux/kallsyms.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/rculist.h>
#include <linux/sched/task.h>
#include <linux/sched/task_stack.h>
#include <linux/security.h>
#include <linux/vmalloc.h>

#include "arch/riscv/kmod/harts.h"
#include "arch/riscv/kmod/kernel_step.h"
#include "arch/riscv/kmod/memory.h"
#include "arch/riscv/kmod/report.h"
#include "arch/riscv/kmod/stacks.h"

/* Modules lie in the 2 GiB below the kernel's image, which is in the last 2 GiB. */
#define IMAGE_AND_MODULES (-(u64)SZ_4G)

void (*supervisor_usual_handler)(struct pt_regs *regs);
static u64 handler_place; /* in the kernel's table */
static void *writable_page;
static unsigned int users;
static bool is_tried, fires, fires_with_interrupts_off;

/* Makes each interpreted access and its record one step, so that values are exact and in order. */
static arch_spinlock_t order_lock = __ARCH_SPIN_LOCK_UNLOCKED;

bool supervisor_fires_with_interrupts_off(void)
{
	return fires_with_interrupts_off;
}

static bool may_match(const struct watch *watch, u64 address, u64 size)
{
	unsigned int i;

	for (i = 0; i < watch->set.count; i++)
		if (slot_may_match(&watch->set.slots[i], address, size))
			return true;
	return false;
}

/* A trap saves its state in the thread's task_struct and on its stack. */
static bool is_on_state_of(const struct watch *watch, const struct task_struct *task)
{
	return may_match(watch, (u64)task, sizeof(*task)) ||
	       may_match(watch, (u64)task_stack_page(task), THREAD_SIZE);
}

bool supervisor_is_outdated(const struct task_struct *next)
{
	const struct hart *hart = harts_this();
	struct watch *watch;

	if (list_empty(&kernel_watches))
		return hart->dbtr.kernel_count;
	/* Memory in the direct map may have been reused for a thread since the watch was armed. */
	list_for_each_entry_rcu(watch, &kernel_watches, link)
		if (watch_covers(watch, next) && is_on_state_of(watch, next))
			watch_end(watch, ALARM_IN_TRAP_PATH);
	return hart->kernel_generation != watches_generation();
}

void supervisor_load(void)
{
	struct hart *hart = harts_this();
	struct debugd_sdtrig_set set = { 0 };
	struct dbtr_set triggers = { 0 };
	struct watch *watch;
	bool fits = true;
	unsigned int i;

	if (!hart->is_online)
		return;
	list_for_each_entry_rcu(watch, &kernel_watches, link)
		if (watch_covers(watch, current) && is_on_state_of(watch, current))
			watch_end(watch, ALARM_IN_TRAP_PATH);
	hart->kernel_generation = watches_generation();
	watches_collect(&kernel_watches, current, &set);
	for (i = 0; i < set.count; i++)
		fits &= dbtr_add_slot(&hart->dbtr, &triggers, &set.slots[i]);
	if (dbtr_load_kernel(&hart->dbtr, &triggers) && fits)
		return;
	report_loss(&kernel_watches, current);
	harts_note_failure();
}

static void report(const struct debugd_sdtrig_set *set, const struct debugd_sdtrig_hit *hit)
{
	report_hit(&kernel_watches, set->slots, set->count, hit);
}

/* Ends the watches that can have caused the trap. If the hart does not say which, it ends them
 * all. */
static void end_watches_at(const struct pt_regs *regs)
{
	const bool is_up_to_date = harts_this()->kernel_generation == watches_generation();
	struct watch *watch;
	bool is_found = false;

	list_for_each_entry_rcu(watch, &kernel_watches, link) {
		if (!may_match(watch, watch->size ? regs->badaddr : regs->epc, 1))
			continue;
		is_found = true;
		if (watch_covers(watch, current))
			watch_end(watch, ALARM_CANNOT_PASS);
	}
	list_for_each_entry_rcu(watch, &kernel_watches, link)
		if (!is_found && is_up_to_date && watch_covers(watch, current))
			watch_end(watch, ALARM_CANNOT_PASS);
}

static noinline enum kernel_verdict handle_trap(struct hart *hart, struct pt_regs *regs)
{
	const struct thread_state kernel = kernel_state(regs);
	/* A hart that is making a record holds a lock that the holder of ours may be waiting for.
	 */
	const bool takes_lock = !hart->is_recording;
	struct debugd_sdtrig_set set = { 0 };
	enum kernel_verdict verdict;

	hart->kernel_traps++;
	if (takes_lock)
		arch_spin_lock(&order_lock);
	watches_collect(&kernel_watches, current, &set);
	verdict = kernel_step(&kernel, &set, report);
	if (takes_lock)
		arch_spin_unlock(&order_lock);
	if (verdict == KERNEL_STUCK) {
		end_watches_at(regs);
		supervisor_load();
	}
	return verdict;
}

/* While the triggers are on, this must touch nothing outside the module and the thread's state. */
asmlinkage void supervisor_on_trap(struct pt_regs *regs)
{
	struct hart *hart = harts_this();
	enum kernel_verdict verdict = KERNEL_FOREIGN;

	/* The handler itself may run into a kprobe or a warning. */
	if (hart->dbtr.kernel_count && !hart->is_in_kernel_trap) {
		hart->is_in_kernel_trap = true;
		dbtr_enable_kernel(&hart->dbtr, false);
		verdict = handle_trap(hart, regs);
		dbtr_enable_kernel(&hart->dbtr, true);
		hart->is_in_kernel_trap = false;
	}
	if (verdict == KERNEL_FOREIGN)
		supervisor_usual_handler(regs);
}

static bool name_starts_with(u64 address, const char *prefix)
{
	char name[KSYM_SYMBOL_LEN];

	sprint_symbol_no_offset(name, address);
	return str_has_prefix(name, prefix);
}

/* The table is not exported. It is among the addresses that the kernel's trap entry computes. */
static bool find_handler(void)
{
	const struct thread_state kernel = kernel_state(NULL);
	unsigned int i;
	u64 handler;

	if (!trap_path_find(&kernel, csr_read(CSR_TVEC) & ~3UL, &kernel_trap_path))
		return false;
	for (i = 0; i < kernel_trap_path.count; i++) {
		const u64 place = kernel_trap_path.variables[i] + EXC_BREAKPOINT * sizeof(handler);

		if (place >= IMAGE_AND_MODULES &&
		    kernel_read_bytes(place, &handler, sizeof(handler)) &&
		    name_starts_with(handler, "do_trap_break")) {
			supervisor_usual_handler = (void *)handler;
			handler_place = place;
			return true;
		}
	}
	return false;
}

static void set_handler(void (*handler)(struct pt_regs *regs))
{
	WRITE_ONCE(*(void **)(writable_page + offset_in_page(handler_place)), (void *)handler);
	kick_all_cpus_sync();
}

/* The table is read-only, so it is written through a second mapping. */
static int take_over(void)
{
	struct page *page = pfn_to_page(PHYS_PFN(kernel_mapping_va_to_pa(handler_place)));

	writable_page = vmap(&page, 1, VM_MAP, PAGE_KERNEL);
	if (!writable_page)
		return -ENOMEM;
	set_handler(supervisor_entry);
	return 0;
}

/* Stores to a watched word with interrupts on, and then with them off. Sdtrig lets a hart do
 * without supervisor-mode triggers, or keep them from firing in the second case. */
static void try_triggers(void)
{
	static u64 word;
	const struct debugd_sdtrig_slot slot = { (u64)&word, 1, SDTRIG_STORE, SDTRIG_EQUAL };
	struct dbtr_set triggers = { 0 };
	struct hart *hart;
	u64 traps;

	guard(preempt)();
	hart = harts_this();
	local_irq_disable();
	is_tried = dbtr_add_slot(&hart->dbtr, &triggers, &slot) &&
		   dbtr_load_kernel(&hart->dbtr, &triggers);
	local_irq_enable();
	traps = READ_ONCE(hart->kernel_traps);
	WRITE_ONCE(word, 1);
	fires = READ_ONCE(hart->kernel_traps) != traps;

	guard(irq)();
	traps = READ_ONCE(hart->kernel_traps);
	WRITE_ONCE(word, 2);
	fires_with_interrupts_off = READ_ONCE(hart->kernel_traps) != traps;
	supervisor_load();
}

/* Each hit reads the bytes again, which a device would notice. Stacks are in the same area. */
static bool is_plain_memory(u64 address)
{
	return address >= IMAGE_AND_MODULES || is_linear_mapping(address);
}

/* The functions that the trap entry calls, and those that run with another trap vector. */
static bool is_called_around_traps(u64 address)
{
	static const char *const prefixes[] = { "riscv_v_context_nesting", "riscv_v_vstate",
						"__riscv_v_vstate", "__kvm_riscv_",
						"__kvm_switch" };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (name_starts_with(address, prefixes[i]))
			return true;
	return false;
}

static int check_slot(const struct debugd_sdtrig_slot *slot)
{
	const struct thread_state kernel = kernel_state(NULL);
	u64 bytes;
	u32 insn;

	if (!is_plain_memory(slot->address))
		return -ERANGE;
	if (trap_path_has(&kernel_trap_path, slot) || within_module(slot->address, THIS_MODULE) ||
	    is_called_around_traps(slot->address))
		return -EDEADLK;
	if (slot->access != SDTRIG_EXECUTE)
		return kernel_read_bytes(slot->address, &bytes, slot->size) ? 0 : -ENXIO;
	if (!flow_fetch(&kernel, slot->address, &insn))
		return -ENXIO;
	return interpreter_knows(insn) || flow_is_ebreak(insn) ? 0 : -ENOEXEC;
}

int supervisor_get(const struct watch *watch)
{
	unsigned int i;
	int error = 0;

	if (security_locked_down(LOCKDOWN_KPROBES))
		return -EACCES;
	if (!handler_place && !find_handler())
		return -EOPNOTSUPP;
	if (is_on_state_of(watch, &init_task))
		return -EDEADLK;
	for (i = 0; !error && i < watch->set.count; i++)
		error = check_slot(&watch->set.slots[i]);
	if (!error && !users)
		error = take_over();
	if (error)
		return error;
	users++;
	if (!is_tried)
		try_triggers();
	if (!fires)
		supervisor_put();
	return fires ? 0 : -EOPNOTSUPP;
}

void supervisor_put(void)
{
	if (--users)
		return;
	set_handler(supervisor_usual_handler);
	vunmap(writable_page);
}
