// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The module debugd_exclusive, which lets exclusive sequences get past perf's watchpoints.
 *
 * Returning from a trap clears the exclusive monitor, so a watched sequence fails and restarts for
 * ever. perf can switch a slot off only from an interrupt, and kernel code takes many locks with
 * interrupts off. So this hooks the end of the kernel's step past the access, and finishes the
 * sequence there. */
#include <linux/ftrace.h>
#include <linux/module.h>
#include <linux/pagemap.h>
#include <linux/slab.h>
#include <linux/task_work.h>
#include <linux/uaccess.h>

#include "arch/arm64/kmod/sequence.h"

struct fault_in {
	struct callback_head work;
	u64 address;
};

/* The latest thread whose page could not be made writable. */
static struct task_struct *refused_thread;

static bool read_kernel(u64 address, void *buffer, unsigned int size)
{
	return !copy_from_kernel_nofault(buffer, (const void *)address, size);
}

static bool read_user(u64 address, void *buffer, unsigned int size)
{
	return !copy_from_user_nofault(buffer, u64_to_user_ptr(address), size);
}

/* Returns 0, 1 if the bits differ, or -EFAULT. Debug exceptions are masked here, so this sequence
 * does not trap. */
static __always_inline int swap_at(void *aligned, const struct swap *swap)
{
	u64 low, high, scratch, difference;
	int result;

	// clang-format off
	asm volatile("	dmb	ish\n"
		     "1:	ldxp	%[low], %[high], [%[at]]\n"
		     "	and	%[scratch], %[low], %[compared_low]\n"
		     "	eor	%[difference], %[scratch], %[expected_low]\n"
		     "	and	%[scratch], %[high], %[compared_high]\n"
		     "	eor	%[scratch], %[scratch], %[expected_high]\n"
		     "	orr	%[difference], %[difference], %[scratch]\n"
		     "	mov	%w[result], #1\n"
		     "	cbnz	%[difference], 3f\n"
		     "	bic	%[low], %[low], %[replaced_low]\n"
		     "	orr	%[low], %[low], %[desired_low]\n"
		     "	bic	%[high], %[high], %[replaced_high]\n"
		     "	orr	%[high], %[high], %[desired_high]\n"
		     "2:	stxp	%w[result], %[low], %[high], [%[at]]\n"
		     "3:	dmb	ish\n"
		     _ASM_EXTABLE_UACCESS_ERR(1b, 3b, %w[result])
		     _ASM_EXTABLE_UACCESS_ERR(2b, 3b, %w[result])
		     : [result] "=&r"(result), [low] "=&r"(low), [high] "=&r"(high),
		       [scratch] "=&r"(scratch), [difference] "=&r"(difference)
		     : [at] "r"(aligned),
		       [compared_low] "r"((u64)swap->compared),
		       [compared_high] "r"((u64)(swap->compared >> 64)),
		       [expected_low] "r"((u64)swap->expected),
		       [expected_high] "r"((u64)(swap->expected >> 64)),
		       [replaced_low] "r"((u64)swap->replaced),
		       [replaced_high] "r"((u64)(swap->replaced >> 64)),
		       [desired_low] "r"((u64)swap->desired),
		       [desired_high] "r"((u64)(swap->desired >> 64))
		     : "memory");
	// clang-format on
	return result;
}

static enum sequence_outcome swap_kernel(const struct swap *swap)
{
	int result;

	pagefault_disable();
	result = swap_at((void *)round_down(swap->address, 16), swap);
	pagefault_enable();
	if (result < 0)
		return SEQUENCE_BLOCKED;
	return result ? SEQUENCE_RETRIES : SEQUENCE_STORED;
}

static void fault_in(struct callback_head *work)
{
	struct fault_in *request = container_of(work, struct fault_in, work);

	if (current->mm && fault_in_safe_writeable(u64_to_user_ptr(request->address), 1))
		WRITE_ONCE(refused_thread, current);
	kfree(request);
}

/* A store that fails need not fault. So the thread would never get a page of its own, as after a
 * fork, unless we ask for it on the way back to user mode. */
static enum sequence_outcome retry_after_fault(u64 address)
{
	struct fault_in *request;

	if (cmpxchg(&refused_thread, current, NULL) == current)
		return SEQUENCE_BLOCKED;
	request = kmalloc(sizeof(*request), GFP_ATOMIC);
	if (!request)
		return SEQUENCE_BLOCKED;
	request->address = untagged_addr(address);
	init_task_work(&request->work, fault_in);
	if (task_work_add(current, &request->work, TWA_RESUME))
		kfree(request);
	return SEQUENCE_RETRIES;
}

static enum sequence_outcome swap_user(const struct swap *swap)
{
	void __user *aligned = u64_to_user_ptr(round_down(swap->address, 16));
	int result;

	if (!access_ok(aligned, 16))
		return SEQUENCE_BLOCKED;
	pagefault_disable();
	uaccess_enable_privileged();
	result = swap_at((void __force *)__uaccess_mask_ptr(aligned), swap);
	uaccess_disable_privileged();
	pagefault_enable();
	if (result < 0)
		return retry_after_fault(swap->address);
	return result ? SEQUENCE_RETRIES : SEQUENCE_STORED;
}

static const struct sequence_memory kernel_memory = { read_kernel, swap_kernel };
static const struct sequence_memory user_memory = { read_user, swap_user };

/* A debugger that steps a thread has to see each instruction, so its steps are left alone. */
static bool is_step_past_watchpoint(const struct pt_regs *regs)
{
	const struct debug_info *debug = &current->thread.debug;

	return !user_mode(regs) ||
	       (!compat_user_mode(regs) && debug->wps_disabled && !debug->suspended_step);
}

/* ftrace calls this before any BPF program on the same function. */
static void after_step(unsigned long ip, unsigned long parent_ip, struct ftrace_ops *ops,
		       struct ftrace_regs *arguments)
{
	struct pt_regs *regs = (struct pt_regs *)ftrace_regs_get_argument(arguments, 0);
	const struct sequence_memory *memory = user_mode(regs) ? &user_memory : &kernel_memory;
	enum sequence_outcome outcome = SEQUENCE_BLOCKED;
	u32 code;

	static_assert(sizeof(struct cpu_state) == sizeof(regs->user_regs));
	if (is_step_past_watchpoint(regs) &&
	    memory->read(regs->pc - ARM64_INSN_SIZE, &code, sizeof(code)) &&
	    arm64_is_exclusive(code))
		outcome = sequence_finish((struct cpu_state *)&regs->user_regs, code, memory);
	regs->orig_x0 = SEQUENCE_OUTCOME_BASE + outcome;
}

static struct ftrace_ops hook = { .func = after_step, .flags = FTRACE_OPS_FL_PERMANENT };

static int choose_function(const char *name)
{
	char writable[KSYM_NAME_LEN];

	return ftrace_set_filter(&hook, writable, strscpy(writable, name, sizeof(writable)), true);
}

/* There is no exit function, so the module cannot be unloaded: a CPU would hang at the next watched
 * lock. */
static int __init start(void)
{
	int error = choose_function("try_step_suspended_breakpoints");

	if (error)
		error = choose_function("reinstall_suspended_bps");
	return error ?: register_ftrace_function(&hook);
}
module_init(start);

MODULE_DESCRIPTION("Lets exclusive sequences get past hardware watchpoints, for debugd");
MODULE_LICENSE("Dual MIT/GPL");
