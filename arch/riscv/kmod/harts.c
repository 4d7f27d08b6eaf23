// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Keeps a struct dbtr for each hart that is online. */
#include "arch/riscv/kmod/harts.h"

#include <asm/sbi.h>
#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/gfp.h>
#include <linux/percpu.h>

static DEFINE_PER_CPU(struct dbtr, harts);
static atomic64_t failures;
static int hotplug_state;

static long call_firmware(struct dbtr *hart, enum dbtr_function function, u64 first, u64 second)
{
	struct sbiret result = sbi_ecall(DBTR_EXTENSION, function, first, second, 0, 0, 0, 0);

	return result.error ?: result.value;
}

static int hart_online(unsigned int cpu)
{
	struct dbtr *hart = per_cpu_ptr(&harts, cpu);
	u64 *memory = (u64 *)get_zeroed_page(GFP_KERNEL);

	if (!memory)
		return -ENOMEM;
	guard(irqsave)();
	hart->call = call_firmware;
	hart->memory = memory;
	/* A hart with no triggers may still come online. What it misses counts as failures. */
	dbtr_start(hart, __pa(memory));
	return 0;
}

static int hart_offline(unsigned int cpu)
{
	struct dbtr *hart = per_cpu_ptr(&harts, cpu);
	u64 *memory = hart->memory;

	scoped_guard(irqsave) {
		dbtr_stop(hart);
		hart->memory = NULL;
	}
	free_page((unsigned long)memory);
	return 0;
}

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
	harts_describe(&info);
	if (info.triggers)
		return 0;
	harts_stop();
	return -ENODEV;
}

void harts_stop(void)
{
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
		const struct dbtr *hart = per_cpu_ptr(&harts, cpu);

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

struct dbtr *harts_this(void)
{
	return this_cpu_ptr(&harts);
}

void harts_load(const struct stepper *stepper)
{
	struct dbtr *hart = harts_this();
	struct dbtr_set set;

	set.count = 0;
	/* A hart that is coming or going runs no user code. */
	if (!hart->memory)
		return;
	if ((stepper && !stepper_triggers(stepper, hart, &set)) || !dbtr_load(hart, &set))
		atomic64_inc(&failures);
}
