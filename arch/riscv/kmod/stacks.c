// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Copies the current thread's stack for a hit: the bytes in user mode, and a list of return
 * addresses in the kernel. */
#include "arch/riscv/kmod/stacks.h"

#include <linux/mm.h>
#include <linux/sched/task_stack.h>
#include <linux/signal.h>

#include <asm/ucontext.h>

#include "arch/riscv/kmod/memory.h"

#define REG_TP 4
#define REG_S0 8
/* How far the interrupted stack pointer lies after the stack_t in a signal frame. */
#define SIGNAL_SP_OFFSET                                                                           \
	(offsetof(struct ucontext, uc_mcontext.sc_regs.sp) - offsetof(struct ucontext, uc_stack))

struct trap_path kernel_trap_path;

/* Searches for the signal frame, downwards from the top of an alternate stack. Returns the stack
 * pointer that the signal interrupted, or 0. */
static u64 find_interrupted_sp(u64 sp, u64 top)
{
	u64 at, words[3], found = 0;

	for (at = round_down(top, 8) - sizeof(words); top - at < SIGNAL_FRAME_MAX && at >= sp;
	     at -= 8)
		if (user_read(at, words, sizeof(*words)) && words[0] == current->sas_ss_sp &&
		    user_read(at, words, sizeof(words)) && is_alternate_stack_record(words, at, sp))
			return user_read(at + SIGNAL_SP_OFFSET, &found, sizeof(found)) ? found : 0;
	return 0;
}

static struct stack_piece used_part(u64 sp, u64 limit, u64 thread_pointer)
{
	const u64 end = stack_end(sp, limit, current->mm->start_stack, thread_pointer);

	return (struct stack_piece){ sp - RED_ZONE, end - sp + RED_ZONE };
}

u32 stacks_plan(struct hit_event *hit, u64 limit, u64 gap)
{
	const u64 sp = hit->registers.value[SDTRIG_REG_SP];
	const u64 thread_pointer = hit->registers.value[REG_TP] - gap;
	const u64 top = current->sas_ss_sp + current->sas_ss_size;
	const bool is_alternate = top - sp < current->sas_ss_size;
	struct stack_piece *stacks = hit->stacks;
	u64 interrupted;

	if (!limit)
		return 0;
	if (hit->flags & HIT_IN_KERNEL)
		return stacks[0].size = KERNEL_FRAMES_MAX * sizeof(u64);
	stacks[0] = used_part(sp, is_alternate ? min(limit, top - sp) : limit, thread_pointer);
	if (!is_alternate || stacks[0].size + RED_ZONE >= limit)
		return stacks[0].size;
	interrupted = find_interrupted_sp(sp, top);
	if (interrupted)
		stacks[1] =
			used_part(interrupted, limit - stacks[0].size - RED_ZONE, thread_pointer);
	return stacks[0].size + stacks[1].size;
}

/* A page that cannot be read comes out as zeros. It is included only if a later page can be read:
 * it then belongs to a large local variable that was never touched. */
static u64 copy_piece(struct stack_piece *piece, u8 *bytes)
{
	u64 done, size, readable = 0;

	for (done = 0; done < piece->size; done += size) {
		size = min(piece->size - done, PAGE_SIZE - offset_in_page(piece->address + done));
		if (user_read(piece->address + done, bytes + done, size))
			readable = done + size;
		else
			memset(bytes + done, 0, size);
	}
	return piece->size = readable;
}

/* Whether the bytes are on the stack that `sp` is on, or on the thread's own. Nothing else is read:
 * code in assembly may keep any number in the frame pointer. */
static bool is_on_stack(u64 address, u64 size, u64 sp)
{
	const u64 own = (u64)task_stack_page(current);

	return IS_ALIGNED(address, 8) &&
	       ((address >= sp && address + size <= round_up(sp, THREAD_SIZE)) ||
		address - own <= THREAD_SIZE - size);
}

/* A frame pointer points just above the caller's frame pointer and the return address. */
static u64 walk_kernel_frames(const struct hit_event *hit, u64 *pcs)
{
	const struct trap_path *trap = &kernel_trap_path;
	const u64 sp = hit->registers.value[SDTRIG_REG_SP];
	u64 fp = hit->registers.value[REG_S0], saved[2];
	unsigned int count = 0, steps;

	pcs[count++] = hit->pc;
	for (steps = 0;
	     steps < KERNEL_FRAMES_MAX && count < KERNEL_FRAMES_MAX &&
	     is_on_stack(fp - 16, 16, sp) && kernel_read_bytes(fp - 16, saved, sizeof(saved));
	     steps++) {
		const struct pt_regs *interrupted = (void *)fp;

		/* A leaf saves only the frame pointer. The client has its return address, in ra. */
		if (is_on_stack(saved[1] - 16, 16, sp)) {
			fp = saved[1];
			continue;
		}
		if (!sdtrig_is_kernel_address(saved[1]))
			break;
		pcs[count++] = saved[1];
		if (saved[1] - trap->start >= trap->end - trap->start) {
			fp = saved[0];
			continue;
		}
		if (count == KERNEL_FRAMES_MAX || !is_on_stack(fp, sizeof(*interrupted), sp) ||
		    user_mode(interrupted))
			break;
		/* The client takes each address for one that follows a call. */
		pcs[count++] = interrupted->epc + 1;
		fp = interrupted->s0;
	}
	return count * sizeof(*pcs);
}

u32 stacks_copy(struct hit_event *hit, u8 *bytes)
{
	u64 first;

	if (hit->flags & HIT_IN_KERNEL && hit->stacks[0].size)
		return hit->stacks[0].size = walk_kernel_frames(hit, (u64 *)bytes);
	first = copy_piece(&hit->stacks[0], bytes);
	return first + copy_piece(&hit->stacks[1], bytes + first);
}
