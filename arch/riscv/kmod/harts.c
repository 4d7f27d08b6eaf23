// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Keeps the state of each hart's triggers, through hotplug and deep sleep. */
#include "arch/riscv/kmod/harts.h"

#include <asm/sbi.h>
#include <linux/cpu.h>
#include <linux/cpu_pm.h>
#include <linux/cpuhotplug.h>
#include <linux/mm.h>
#include <linux/pid_namespace.h>
#include <linux/sched.h>

struct hart harts[NR_CPUS];
/* The firmware takes 32 bytes for each trigger to be its own, and OpenSBI serves up to 32. They
 * must lie in one page. */
static u64 shared_memory[NR_CPUS][128] __aligned(1024);
static atomic64_t failures;
static int hotplug_state;

/* Not sbi_ecall(), which may have a breakpoint on it, and reads variables for its tracepoints. */
static long call_firmware(struct dbtr *hart, enum dbtr_function function, u64 first, u64 second)
{
	register long error asm("a0") = first;
	register long value asm("a1") = second;
	register long flags asm("a2") = 0;
	register long function_id asm("a6") = function;
	register long extension_id asm("a7") = DBTR_EXTENSION;

	asm volatile("ecall"
		     : "+r"(error), "+r"(value)
		     : "r"(flags), "r"(function_id), "r"(extension_id)
		     : "memory");
	return error ?: value;
}

static int hart_online(unsigned int cpu)
{
	struct hart *hart = &harts[cpu];
	u64 *memory = shared_memory[cpu];
	const u64 physical = PFN_PHYS(vmalloc_to_pfn(memory)) + offset_in_page(memory);

	guard(irqsave)();
	hart->dbtr.call = call_firmware;
	hart->dbtr.memory = memory;
	/* A hart with no triggers may still come online. What it misses counts as failures. */
	dbtr_start(&hart->dbtr, physical);
	hart->kernel_generation = 0;
	hart->is_online = true;
	return 0;
}

static int hart_offline(unsigned int cpu)
{
	guard(irqsave)();
	harts[cpu].is_online = false;
	dbtr_stop(&harts[cpu].dbtr);
	return 0;
}

/* A deep sleep may reset the triggers, and its code runs with another trap vector. Only those for
 * the kernel are loaded while a hart is idle. */
static int on_sleep(struct notifier_block *block, unsigned long event, void *unused)
{
	if (event == CPU_PM_ENTER || event == CPU_PM_ENTER_FAILED || event == CPU_PM_EXIT)
		dbtr_enable_kernel(&harts_this()->dbtr, event != CPU_PM_ENTER);
	return NOTIFY_OK;
}

static struct notifier_block sleep_notifier = { .notifier_call = on_sleep };

int harts_start(void)
{
	struct debugd_sdtrig_info info;

	/* The firmware serves only one user on each hart. A kernel with hardware breakpoints of its
	 * own would be that user. */
	if (IS_ENABLED(CONFIG_HAVE_HW_BREAKPOINT) || sbi_probe_extension(DBTR_EXTENSION) <= 0)
		return -ENODEV;
	hotplug_state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, DEBUGD_SDTRIG_DEVICE ":online",
					  hart_online, hart_offline);
	if (hotplug_state < 0)
		return hotplug_state;
	cpu_pm_register_notifier(&sleep_notifier);
	harts_describe(&info);
	if (info.triggers)
		return 0;
	harts_stop();
	return -ENODEV;
}

void harts_stop(void)
{
	cpu_pm_unregister_notifier(&sleep_notifier);
	cpuhp_remove_state(hotplug_state);
}

void harts_describe(struct debugd_sdtrig_info *info)
{
	unsigned int cpu;

	*info = (struct debugd_sdtrig_info){
		.triggers = DBTR_MAX_TRIGGERS,
		.type = SDTRIG_MCONTROL6,
		.methods = ~0U,
		.flags = DEBUGD_SDTRIG_READS_BACK,
		.failures = atomic64_read(&failures),
	};
	cpus_read_lock();
	for_each_online_cpu(cpu) {
		const struct dbtr *hart = &harts[cpu].dbtr;

		info->triggers = min(info->triggers, hart->triggers);
		info->type = min_t(u32, info->type, hart->type);
		info->methods &= hart->methods;
		if (!hart->reads_back)
			info->flags &= ~DEBUGD_SDTRIG_READS_BACK;
		if (READ_ONCE(hart->icount) == DBTR_ICOUNT_PROVEN)
			info->flags |= DEBUGD_SDTRIG_ICOUNT_STEPS;
	}
	cpus_read_unlock();
}

struct dbtr harts_weakest(void)
{
	struct debugd_sdtrig_info info;

	harts_describe(&info);
	return (struct dbtr){ .triggers = info.triggers,
			      .methods = info.methods,
			      .type = info.type };
}

struct inquiry {
	struct debugd_sdtrig_hart *description;
	struct pid_namespace *namespace;
};

static void describe_this(void *context)
{
	const struct inquiry *inquiry = context;
	const struct dbtr *hart = &harts_this()->dbtr;

	inquiry->description->triggers = hart->triggers;
	inquiry->description->taken = hart->loaded.count;
	inquiry->description->pid = task_tgid_nr_ns(current, inquiry->namespace);
}

int harts_describe_one(struct debugd_sdtrig_hart *description)
{
	struct inquiry inquiry = { description, task_active_pid_ns(current) };

	for (; description->cpu < nr_cpu_ids; description->cpu++)
		if (!smp_call_function_single(description->cpu, describe_this, &inquiry, true))
			return 0;
	return -ENODATA;
}

void harts_note_failure(void)
{
	atomic64_inc(&failures);
	harts_this()->kernel_generation = 0;
}
