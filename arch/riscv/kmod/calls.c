// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Finds what system calls do to watched bytes.
 *
 * Between a call's write and its return, another thread may find the change, at a hit or after a
 * call of its own. The change is then kept for a moment, for a call whose arguments point at the
 * bytes to claim.
 */
#include "arch/riscv/kmod/calls.h"

#include <linux/mman.h>
#include <linux/rculist.h>
#include <linux/socket.h>
#include <linux/uio.h>
#include <linux/unistd.h>
#include <linux/userfaultfd_k.h>

#include "arch/riscv/kmod/memory.h"
#include "arch/riscv/kmod/record.h"

/* How far a structure that a call fills may reach from its start. */
#define STRUCTURE_MAX PAGE_SIZE

enum replacement {
	NOT_REPLACED,
	REPLACED_BY_ZEROS,
	REPLACED_BY_UNKNOWN
};

static bool overlaps(const struct watch *watch, u64 address, u64 size)
{
	return size && (address - watch->address < watch->size || watch->address - address < size);
}

static bool is_in_vector(const struct watch *watch, u64 vector, u64 count, u64 bytes)
{
	struct iovec part;

	for (count = min_t(u64, count, UIO_MAXIOV);
	     count-- && bytes && user_read(vector, &part, sizeof(part)); vector += sizeof(part)) {
		const u64 size = min_t(u64, part.iov_len, bytes);

		if (overlaps(watch, (u64)part.iov_base, size))
			return true;
		bytes -= size;
	}
	return false;
}

static bool is_in_message(const struct watch *watch, u64 address, u64 bytes)
{
	struct user_msghdr message;

	return user_read(address, &message, sizeof(message)) &&
	       is_in_vector(watch, (u64)message.msg_iov, message.msg_iovlen, bytes);
}

/* HIT_READ or HIT_WRITE if the bytes are among the data that the call has moved. */
static u32 find_data_access(const struct watch *watch, const struct pt_regs *regs, u64 bytes)
{
	const u16 access = watch->set.slots[0].access;
	const u32 read = access & SDTRIG_LOAD ? HIT_READ : 0;
	const u32 write = access & SDTRIG_STORE ? HIT_WRITE : 0;

	switch (regs->a7) {
	case __NR_read:
	case __NR_pread64:
	case __NR_recvfrom:
		return overlaps(watch, regs->a1, min_t(u64, bytes, regs->a2)) ? write : 0;
	case __NR_readv:
	case __NR_preadv:
	case __NR_preadv2:
		return write && is_in_vector(watch, regs->a1, regs->a2, bytes) ? write : 0;
	case __NR_recvmsg:
		return write && is_in_message(watch, regs->a1, bytes) ? write : 0;
	case __NR_write:
	case __NR_pwrite64:
	case __NR_sendto:
		return overlaps(watch, regs->a1, bytes) ? read : 0;
	case __NR_writev:
	case __NR_pwritev:
	case __NR_pwritev2:
		return read && is_in_vector(watch, regs->a1, regs->a2, bytes) ? read : 0;
	case __NR_sendmsg:
		return read && is_in_message(watch, regs->a1, bytes) ? read : 0;
	default:
		return 0;
	}
}

static bool points_near(const struct watch *watch, const struct pt_regs *regs)
{
	const u64 arguments[] = { regs->orig_a0, regs->a1, regs->a2, regs->a3, regs->a4, regs->a5 };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(arguments); i++)
		if (overlaps(watch, arguments[i], STRUCTURE_MAX))
			return true;
	return false;
}

/* Whether the call has mapped other memory at the bytes, or has discarded their page. */
static bool has_replaced(const struct watch *watch, const struct pt_regs *regs, u64 result)
{
	switch (regs->a7) {
	case __NR_madvise:
		return (regs->a2 == MADV_DONTNEED || regs->a2 == MADV_DONTNEED_LOCKED) &&
		       overlaps(watch, regs->orig_a0, PAGE_ALIGN(regs->a1));
	case __NR_mmap:
		return overlaps(watch, result, PAGE_ALIGN(regs->a1));
	default:
		return false;
	}
}

/* Whether the call may have put memory at the bytes that other mappings lead to as well. */
static bool may_have_shared(const struct watch *watch, const struct pt_regs *regs, u64 result)
{
	if (regs->a7 == __NR_mmap)
		return regs->a3 & MAP_SHARED && overlaps(watch, result, PAGE_ALIGN(regs->a1));
	if (regs->a7 == __NR_mremap)
		return overlaps(watch, result, PAGE_ALIGN(regs->a2));
	return regs->a7 == __NR_shmat && result <= watch->address;
}

/* The new page cannot be brought in from here, so its bytes are known only if it is anonymous. */
static enum replacement find_replacement(const struct watch *watch)
{
	struct vm_area_struct *area;
	bool is_anonymous;

	if (!mmap_read_trylock(current->mm))
		return REPLACED_BY_UNKNOWN;
	area = vma_lookup(current->mm, watch->address);
	is_anonymous = area && vma_is_anonymous(area) && !userfaultfd_missing(area) &&
		       offset_in_page(watch->address) + watch->size <= PAGE_SIZE;
	mmap_read_unlock(current->mm);
	return is_anonymous ? REPLACED_BY_ZEROS : REPLACED_BY_UNKNOWN;
}

static bool read_bytes(const struct watch *watch, union value *value)
{
	const struct debugd_sdtrig_slot *slot;
	unsigned int i;

	for (i = 0; i < VALUE_WORDS; i++)
		value->words[i] = 0;
	for (slot = watch->set.slots; slot < watch->set.slots + watch->set.count; slot++)
		if (!user_read(slot->address, value->bytes + (slot->address - watch->address),
			       slot->size))
			return false;
	return true;
}

static bool follows_writes(const struct watch *watch)
{
	return watch->set.slots[0].access & SDTRIG_STORE;
}

static void tell_of_missed_write(const struct watch *watch)
{
	if ((watch->probe->state.flags & (PROBE_LIVE | PROBE_SHARED)) == PROBE_LIVE)
		watch_raise_alarm(watch, ALARM_MISSED_WRITE);
}

void calls_give_up_change(struct watch *watch)
{
	if (watch->change.time && !watch->change.is_told)
		tell_of_missed_write(watch);
	watch->change.time = 0;
}

static void expire_change(struct watch *watch, u64 now)
{
	if (watch->change.time && now - watch->change.time > RACE_WINDOW_NS)
		calls_give_up_change(watch);
}

static bool has_other_threads(void)
{
	return atomic_read(&current->mm->mm_users) > 1;
}

static void keep_change(struct watch *watch, const struct hit_event *hit, const union value *new,
			bool is_told)
{
	calls_give_up_change(watch);
	watch->change = (struct unclaimed_change){ hit->event.time, hit->tid, is_told,
						   watch->probe->state.old, *new };
	if (!has_other_threads())
		calls_give_up_change(watch);
}

static void remember(struct watch *watch, const struct hit_event *hit)
{
	struct probe_state *state = &watch->probe->state;

	value_copy(&state->old, &hit->new);
	state->pending_flags = hit->flags & HIT_NO_NEW ? HIT_NO_OLD : 0;
	state->traps++;
	if (values_differ(&hit->old, &hit->new))
		state->last_change = (struct accessor){ hit->event.time, hit->tid, hit->tid };
}

void calls_note_hit(struct watch *watch, const struct hit_event *hit)
{
	const struct probe_state *state = &watch->probe->state;
	/* A watch for one thread does not see the others' writes. With a pending flag, the worker
	 * has found the change already. */
	const bool expects_none = follows_writes(watch) && !watch->thread &&
				  !(hit->flags & (HIT_UNCERTAIN | HIT_NO_OLD)) &&
				  !(state->pending_flags & (HIT_UNCERTAIN | HIT_NO_OLD));

	expire_change(watch, hit->event.time);
	if (expects_none && values_differ(&state->old, &hit->old))
		keep_change(watch, hit, &hit->old, false);
	remember(watch, hit);
}

/* Gives the hit the values of the change that was kept. */
static bool claim_change(struct watch *watch, struct hit_event *hit)
{
	struct unclaimed_change *change = &watch->change;

	if (!change->time || change->finder == hit->tid)
		return false;
	hit->flags |= values_differ(&change->new, &hit->new) ? HIT_UNCERTAIN : 0;
	hit->old = change->old;
	hit->new = change->new;
	change->time = 0;
	/* This makes the worker drop the finder's record without a notice. */
	add_count(&watch->probe->state.races, 1);
	return true;
}

/* The call has moved data to or from the bytes, so it is a hit whatever their values are. */
static bool report_data_access(struct watch *watch, struct hit_event *hit)
{
	struct probe_state *state = &watch->probe->state;
	const struct accessor self = { hit->event.time, hit->tid, hit->tid };
	const bool has_changed = values_differ(&hit->old, &hit->new);

	if (watch->space->stepping || state->flags & PROBE_SHARED)
		hit->flags |= HIT_UNCERTAIN;
	if (hit->flags & HIT_READ) {
		hit->flags &= ~HIT_NO_OLD;
		hit->old = hit->new;
		if (may_have_raced(&state->last_change, &self, RACE_WINDOW_NS))
			hit->flags |= HIT_UNCERTAIN;
	} else {
		const bool has_raced = may_have_raced(&state->last_change, &self, RACE_WINDOW_NS);

		remember(watch, hit);
		if (!has_changed && !claim_change(watch, hit) && has_raced)
			hit->flags |= HIT_UNCERTAIN;
	}
	if (record_is_wanted(watch, hit))
		return record_send(watch, hit, true);
	add_count(&state->drops.filtered, 1);
	return false;
}

/* Only the worker knows what every call can write, so it decides whether this is a hit. */
static bool report_change(struct watch *watch, const struct pt_regs *regs, struct hit_event *hit)
{
	const bool has_changed = values_differ(&hit->old, &hit->new);
	const bool is_near = points_near(watch, regs);

	/* The change may be that of a thread whose step is yet to end. */
	if (watch->space->stepping)
		return false;
	if (hit->flags & HIT_NO_OLD) {
		remember(watch, hit);
		return false;
	}
	if (has_changed && !is_near)
		keep_change(watch, hit, &hit->new, true);
	if (has_changed)
		remember(watch, hit);
	else if (!is_near || !claim_change(watch, hit))
		return false;
	hit->flags |= HIT_WRITE | HIT_UNTRAPPED;
	hit->races = watch->probe->state.races;
	return record_send(watch, hit, record_is_wanted(watch, hit));
}

static noinline bool examine(struct watch *watch, const struct pt_regs *regs, u32 access,
			     enum replacement replacement)
{
	struct probe_state *state = &watch->probe->state;

	guard(raw_spinlock_irqsave)(&watch->space->lock);
	if (!watch_may_see(watch) || !(state->flags & PROBE_LIVE))
		return false;

	struct hit_event *hit __free(record) =
		record_begin(watch, (const u64 *)regs, HIT_KERNEL | access);

	if (!read_bytes(watch, &hit->new) && replacement != REPLACED_BY_ZEROS) {
		/* A page that is merely swapped out keeps its bytes. */
		if (replacement && !(state->pending_flags & HIT_NO_OLD)) {
			state->pending_flags |= HIT_NO_OLD;
			tell_of_missed_write(watch);
		}
		return false;
	}
	hit->syscall = regs->a7;
	hit->address = regs->orig_a0;
	value_copy(&hit->old, &state->old);
	hit->flags |= state->pending_flags & (HIT_NO_OLD | HIT_UNCERTAIN);
	expire_change(watch, hit->event.time);
	return access ? report_data_access(watch, hit) : report_change(watch, regs, hit);
}

static noinline void note_new_mapping(const struct watch *watch)
{
	guard(irqsave)();
	if (!READ_ONCE(watch->is_off))
		watch_raise_alarm(watch, ALARM_REMAPPED);
}

/* This runs at every call of a watched process, so it takes no lock, and calls nothing. */
static bool may_have_changed(const struct watch *watch)
{
	const struct probe_state *state = &watch->probe->state;
	const struct debugd_sdtrig_slot *slot;
	u64 now;

	if (watch->change.time || state->pending_flags & HIT_NO_OLD)
		return true;
	for (slot = watch->set.slots; slot < watch->set.slots + watch->set.count; slot++) {
		const u64 offset = slot->address - watch->address, shift = offset % 8 * 8;
		const u64 *words = &state->old.words[offset / 8];
		const u64 old = words[0] >> shift | words[1] << 1 << (63 - shift);

		if (memory_load(true, slot->address, slot->size, &now) &&
		    now != leading_bytes(old, slot->size))
			return true;
	}
	return false;
}

static bool follow_call(struct watch *watch, const struct pt_regs *regs, long result)
{
	const u32 access = result > 0 ? find_data_access(watch, regs, result) : 0;

	if (result > 0 && may_have_shared(watch, regs, result))
		note_new_mapping(watch);
	if (follows_writes(watch) && result >= 0 && has_replaced(watch, regs, result))
		return examine(watch, regs, 0, find_replacement(watch));
	return (access || (follows_writes(watch) && may_have_changed(watch))) &&
	       examine(watch, regs, access, NOT_REPLACED);
}

bool calls_on_exit(struct space *space, struct pt_regs *regs, long result)
{
	struct watch *watch;
	bool stops = false;

	/* rt_sigreturn has replaced the registers. */
	if (regs->cause != EXC_SYSCALL)
		return false;
	list_for_each_entry_rcu(watch, &space->watches, link)
		if (watch->size && watch_may_see(watch))
			stops |= follow_call(watch, regs, result);
	return stops;
}
