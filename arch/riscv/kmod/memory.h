/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads and writes the memory of a thread that has trapped, without sleeping. */
#ifndef MEMORY_H
#define MEMORY_H

#include <asm/asm-extable.h>
#include <linux/ptrace.h>
#include <linux/uaccess.h>

#include "arch/riscv/kmod/flow.h"

/* The current thread in user mode, and the kernel, with these registers. */
struct thread_state user_state(struct pt_regs *regs);
struct thread_state kernel_state(struct pt_regs *regs);

/* Reads only what the current thread could read itself. */
bool user_read(u64 address, void *buffer, unsigned int size);
bool kernel_read_bytes(u64 address, void *buffer, unsigned int size);

/* clang-format off */
#define GUARDED(insn)							\
	asm volatile("1: " insn "\n"					\
		     "2:\n"						\
		     _ASM_EXTABLE_UACCESS_ERR(1b, 2b, %[error])		\
		     : [error] "+r"(error), [value] "+r"(value)		\
		     : [address] "r"(address)				\
		     : "memory")
/* clang-format on */

/* Returns what end_access() needs. */
static __always_inline unsigned long begin_access(bool is_user)
{
	pagefault_disable();
	if (is_user)
		__enable_user_access();
	return current->thread.bad_cause;
}

static __always_inline void end_access(bool is_user, unsigned long cause)
{
	if (is_user)
		__disable_user_access();
	pagefault_enable();
	/* Uprobes would take a fault of ours for the instruction's, and run it again. */
	current->thread.bad_cause = cause;
}

static __always_inline bool may_access(bool is_user, u64 address, unsigned int size)
{
	return is_user ? address <= TASK_SIZE_MAX - size && !sdtrig_is_kernel_address(address) :
			 sdtrig_is_kernel_address(address);
}

/* One aligned load. It is inline because it runs after each system call. */
static __always_inline bool memory_load(bool is_user, u64 address, unsigned int size, u64 *result)
{
	unsigned long cause;
	long error = 0;
	u64 value = 0;

	if (!may_access(is_user, address, size))
		return false;
	cause = begin_access(is_user);
	if (size == 1)
		GUARDED("lbu %[value], (%[address])");
	else if (size == 2)
		GUARDED("lhu %[value], (%[address])");
	else if (size == 4)
		GUARDED("lwu %[value], (%[address])");
	else
		GUARDED("ld %[value], (%[address])");
	end_access(is_user, cause);
	*result = value;
	return !error;
}

static inline bool is_in_uprobe(const struct task_struct *task)
{
	return task->utask && task->utask->active_uprobe;
}

#endif
