// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Reads and writes the memory of a thread that has trapped, without sleeping. The kernel's own
 * helpers may split an access into bytes, and have no compare-and-swap of 64 bits. */
#include "arch/riscv/kmod/memory.h"

#include <linux/compat.h>

#define STATUS_EXECUTABLE_IS_READABLE BIT(19) /* sstatus.MXR */

/* clang-format off */
#define COMPARE_SWAP(width)									\
	asm volatile("1: lr." width ".aqrl %[held], (%[address])\n"				\
		     "   bne %[held], %[expected], 3f\n"					\
		     "2: sc." width ".aqrl %[failed], %[value], (%[address])\n"			\
		     "   bnez %[failed], 1b\n"							\
		     "3:\n"									\
		     _ASM_EXTABLE_UACCESS_ERR(1b, 3b, %[error])					\
		     _ASM_EXTABLE_UACCESS_ERR(2b, 3b, %[error])					\
		     : [error] "+r"(error), [held] "=&r"(held), [failed] "=&r"(failed)		\
		     : [address] "r"(address), [expected] "r"(expected), [value] "r"(value)	\
		     : "memory")
/* clang-format on */

static __always_inline bool store(bool is_user, u64 address, unsigned int size, u64 value)
{
	unsigned long cause;
	long error = 0;

	if (!may_access(is_user, address, size))
		return false;
	cause = begin_access(is_user);
	if (size == 1)
		GUARDED("sb %[value], (%[address])");
	else if (size == 2)
		GUARDED("sh %[value], (%[address])");
	else if (size == 4)
		GUARDED("sw %[value], (%[address])");
	else
		GUARDED("sd %[value], (%[address])");
	end_access(is_user, cause);
	return !error;
}

static __always_inline bool compare_swap(bool is_user, u64 address, unsigned int size, u64 *result,
					 u64 value)
{
	const s64 expected = size == 4 ? (s32)*result : (s64)*result;
	unsigned long cause;
	long error = 0;
	u64 held, failed;

	if (!may_access(is_user, address, size))
		return false;
	cause = begin_access(is_user);
	if (size == 4)
		COMPARE_SWAP("w");
	else
		COMPARE_SWAP("d");
	end_access(is_user, cause);
	*result = size == 4 ? (u32)held : held;
	return !error;
}

/* The instruction may be a load-reserved that orders other accesses. */
static bool user_load(u64 address, unsigned int size, u64 *value)
{
	bool done;

	smp_mb(); /* as for .rl */
	done = memory_load(true, address, size, value);
	smp_mb(); /* as for .aq */
	return done;
}

static bool kernel_load(u64 address, unsigned int size, u64 *value)
{
	bool done;

	smp_mb(); /* as for .rl */
	done = memory_load(false, address, size, value);
	smp_mb(); /* as for .aq */
	return done;
}

static bool user_store(u64 address, unsigned int size, u64 value)
{
	return store(true, address, size, value);
}

static bool kernel_store(u64 address, unsigned int size, u64 value)
{
	return store(false, address, size, value);
}

static bool user_compare_swap(u64 address, unsigned int size, u64 *held, u64 value)
{
	return compare_swap(true, address, size, held, value);
}

static bool kernel_compare_swap(u64 address, unsigned int size, u64 *held, u64 value)
{
	return compare_swap(false, address, size, held, value);
}

bool user_read(u64 address, void *buffer, unsigned int size)
{
	const unsigned long cause = current->thread.bad_cause;
	unsigned int i;
	u64 value;
	bool done;

	/* A word is read in one piece, since another thread may be writing it. */
	if (is_power_of_2(size) && size <= sizeof(value) && IS_ALIGNED(address, size)) {
		done = memory_load(true, address, size, &value);
		for (i = 0; i < size; i++)
			((u8 *)buffer)[i] = value >> 8 * i;
		return done;
	}
	done = may_access(true, address, size) &&
	       !copy_from_user_nofault(buffer, u64_to_user_ptr(address), size);
	current->thread.bad_cause = cause;
	return done;
}

/* Code may be execute-only, as a uprobe's copy of its instruction is. */
static bool user_read_any(u64 address, void *buffer, unsigned int size)
{
	bool done;

	if (user_read(address, buffer, size))
		return true;
	guard(irqsave)();
	csr_set(CSR_STATUS, STATUS_EXECUTABLE_IS_READABLE);
	done = user_read(address, buffer, size);
	csr_clear(CSR_STATUS, STATUS_EXECUTABLE_IS_READABLE);
	return done;
}

bool kernel_read_bytes(u64 address, void *buffer, unsigned int size)
{
	return may_access(false, address, size) &&
	       !copy_from_kernel_nofault(buffer, (void *)address, size);
}

struct thread_state user_state(struct pt_regs *regs)
{
	/* A uprobe has to see its instruction run, and the interpreter knows only RV64. */
	if (is_in_uprobe(current) || is_compat_task())
		return (struct thread_state){ (u64 *)regs, user_read_any };
	return (struct thread_state){ (u64 *)regs, user_read_any, user_load, user_store,
				      user_compare_swap };
}

struct thread_state kernel_state(struct pt_regs *regs)
{
	return (struct thread_state){ (u64 *)regs, kernel_read_bytes, kernel_load, kernel_store,
				      kernel_compare_swap };
}
