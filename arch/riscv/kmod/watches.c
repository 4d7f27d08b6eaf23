// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Keeps the watches, and works out which slots each thread needs for them. */
#include "arch/riscv/kmod/watches.h"

#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/rculist.h>
#include <linux/sched/coredump.h>
#include <linux/slab.h>
#if __has_include(<linux/sched/exec_state.h>)
#include <linux/sched/exec_state.h>
#endif

#include "arch/riscv/kmod/harts.h"
#include "proto/condition_check.h"

LIST_HEAD(machine_watches);
LIST_HEAD(kernel_watches);
static atomic64_t generation = ATOMIC64_INIT(1);

u64 watches_generation(void)
{
	return atomic64_read_acquire(&generation);
}

static struct list_head *list_of(const struct watch *watch)
{
	if (watch->space)
		return &watch->space->watches;
	return sdtrig_is_kernel_address(watch->address) ? &kernel_watches : &machine_watches;
}

static bool is_one_range(const struct debugd_sdtrig_set *set)
{
	const struct debugd_sdtrig_slot *slots = set->slots;
	unsigned int i;

	for (i = 1; i < set->count; i++)
		if (slots[i].address != slots[i - 1].address + slots[i - 1].size ||
		    slots[i].access != slots[0].access || slots[i].access == SDTRIG_EXECUTE)
			return false;
	return set->count;
}

/* The worker may change the table at any time, so only the copy is checked and run. */
static bool copy_condition(struct watch *watch)
{
	struct kernel_condition *condition = &watch->condition;
	u8 heights[CONDITION_KERNEL_LENGTH + 1] = { 0 };
	u64 at;

	memcpy(condition, &watch->probe->condition, sizeof(*condition));
	barrier();
	return condition->length <= CONDITION_KERNEL_LENGTH &&
	       condition_find_flaw(condition->code, condition->length, watch->size, heights, &at) ==
		       FLAW_NONE;
}

static int bind_process(struct watch *watch, const struct debugd_sdtrig_watch *request)
{
	struct space *space;

	if (sdtrig_is_kernel_address(watch->address))
		return -EINVAL;
	watch->is_for_threads_only = request->is_for_threads_only;
	watch->process = find_get_pid(request->pid);
	watch->thread = request->set.tid ? find_get_pid(request->set.tid) : NULL;
	if (request->set.tid && !watch->thread)
		return -ESRCH;
	space = space_get_of_process(watch->process);
	if (IS_ERR(space))
		return PTR_ERR(space);
	watch->space = space;
	return 0;
}

struct watch *watch_new(struct session *session, const struct debugd_sdtrig_watch *request)
{
	const struct debugd_sdtrig_set *set = &request->set;
	const struct debugd_sdtrig_slot *last;
	struct watch *watch;
	int error;

	if (!session->shared || request->probe >= BPF_PROBES_MAX || !is_one_range(set) ||
	    (!request->pid && (set->tid || session->client.is_guarded)))
		return ERR_PTR(-EINVAL);
	watch = kzalloc(sizeof(*watch), GFP_KERNEL);
	if (!watch)
		return ERR_PTR(-ENOMEM);
	last = &set->slots[set->count - 1];
	watch->session = session;
	watch->index = request->probe;
	watch->probe = &session->table->probes[request->probe];
	watch->set = *set;
	watch->address = set->slots[0].address;
	if (last->access != SDTRIG_EXECUTE)
		watch->size = last->address + last->size - watch->address;

	error = copy_condition(watch) ? 0 : -EINVAL;
	if (!error && request->pid)
		error = bind_process(watch, request);
	if (!error)
		return watch;
	watch_free(watch);
	return ERR_PTR(error);
}

void watch_free(struct watch *watch)
{
	if (watch->space)
		space_put(watch->space);
	put_pid(watch->process);
	put_pid(watch->thread);
	kfree_rcu(watch, rcu);
}

void watch_link(struct watch *watch)
{
	list_add_tail_rcu(&watch->link, list_of(watch));
	atomic64_inc_return(&generation);
}

void watch_unlink(struct watch *watch)
{
	WRITE_ONCE(watch->is_off, true);
	list_del_rcu(&watch->link);
	atomic64_inc_return(&generation);
}

static bool may_share(const struct debugd_sdtrig_slot *a, const struct debugd_sdtrig_slot *b)
{
	return a->address == b->address && a->size == b->size &&
	       (a->access == SDTRIG_EXECUTE) == (b->access == SDTRIG_EXECUTE);
}

static bool add_slots(const struct watch *watch, struct debugd_sdtrig_set *set)
{
	const struct debugd_sdtrig_slot *slot;
	unsigned int place;

	for (slot = watch->set.slots; slot < watch->set.slots + watch->set.count; slot++) {
		for (place = 0; place < set->count && !may_share(&set->slots[place], slot);)
			place++;
		if (place == DEBUGD_SDTRIG_MAX_SLOTS)
			return false;
		if (place == set->count)
			set->slots[set->count++] = *slot;
		set->slots[place].access |= slot->access;
	}
	return true;
}

void watches_collect(const struct list_head *list, const struct task_struct *task,
		     struct debugd_sdtrig_set *set)
{
	const struct watch *watch;

	list_for_each_entry_rcu(watch, list, link)
		if (watch_covers(watch, task))
			add_slots(watch, set);
}

static bool add_if_in_thread(const struct watch *watch, const struct pid *thread,
			     struct debugd_sdtrig_set *set)
{
	return (watch->thread && watch->thread != thread) || add_slots(watch, set);
}

bool watches_fit(const struct dbtr *hart, const struct space *space, const struct pid *thread,
		 const struct debugd_sdtrig_set *own, const struct watch *more)
{
	const struct list_head *lists[] = { &kernel_watches, &machine_watches,
					    space ? &space->watches : NULL };
	struct debugd_sdtrig_set set = *own;
	struct dbtr_set triggers = { 0 };
	const struct watch *watch;
	bool fits = true;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(lists) && lists[i]; i++)
		list_for_each_entry(watch, lists[i], link)
			fits &= add_if_in_thread(watch, thread, &set);
	if (more && (!more->space || more->space == space))
		fits &= add_if_in_thread(more, thread, &set);
	for (i = 0; i < set.count; i++)
		fits &= dbtr_add_slot(hart, &triggers, &set.slots[i]);
	return fits;
}

static bool fits_in_space(const struct dbtr *hart, const struct space *space,
			  const struct watch *more)
{
	static const struct debugd_sdtrig_set none;
	const struct watch *watch;

	if (space)
		list_for_each_entry(watch, &space->watches, link)
			if (watch->thread && !more->thread &&
			    !watches_fit(hart, space, watch->thread, &none, more))
				return false;
	return watches_fit(hart, space, more->thread, &none, more);
}

int watch_check_room(const struct watch *watch)
{
	const struct dbtr hart = harts_weakest();
	const struct space *space;
	unsigned int bucket;

	if (list_count_nodes(list_of(watch)) >= DEBUGD_SDTRIG_MAX_WATCHES)
		return -E2BIG;
	if (!fits_in_space(&hart, watch->space, watch))
		return -ENOSPC;
	if (watch->space)
		return 0;
	guard(rcu)();
	hash_for_each_rcu(spaces, bucket, space, node)
		if (!fits_in_space(&hart, space, watch))
			return -ENOSPC;
	return 0;
}

static bool is_dumpable(void)
{
#if __has_include(<linux/sched/exec_state.h>)
	return READ_ONCE(rcu_dereference_raw(current->exec_state)->dumpable) == TASK_DUMPABLE_OWNER;
#else
	return get_dumpable(current->mm) == SUID_DUMP_USER;
#endif
}

/* The right is never given back, since `old` would show what was written in the meantime. */
bool watch_check_guard(struct watch *watch)
{
	if (is_dumpable() && __kuid_val(current_euid()) == watch->session->client.user)
		return true;
	guard(irqsave)();
	/* Its removal waits only for harts that have interrupts off. */
	if (!READ_ONCE(watch->is_off))
		watch_end(watch, ALARM_REFUSED);
	return false;
}

void watch_raise_alarm(const struct watch *watch, enum probe_alarm alarm)
{
	if (!(__atomic_fetch_or(&watch->probe->alarms, alarm, __ATOMIC_SEQ_CST) & alarm))
		session_wake(watch->session);
}

void watch_end(struct watch *watch, enum probe_alarm reason)
{
	WRITE_ONCE(watch->is_off, true);
	atomic64_inc_return(&generation);
	watch_raise_alarm(watch, reason);
}
