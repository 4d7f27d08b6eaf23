// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Passes a hit on a thread's slots to each watch that it concerns. */
#include "arch/riscv/kmod/report.h"

#include <linux/rculist.h>

#include "arch/riscv/kmod/calls.h"
#include "arch/riscv/kmod/harts.h"
#include "arch/riscv/kmod/record.h"

/* How long a thread waits for a worker that may be stopped or stuck. */
#define MOVE_PATIENCE (10 * HZ)

/* Finds each slot of the watch among `slots`. Returns a bit for each place, or 0 if any is missing:
 * the watch is then newer than the trap. */
static u32 find_places(const struct watch *watch, const struct debugd_sdtrig_slot *slots,
		       unsigned int count, u8 *places)
{
	unsigned int i, place;
	u32 found = 0;

	for (i = 0; i < watch->set.count; i++) {
		const struct debugd_sdtrig_slot *own = &watch->set.slots[i];

		for (place = 0; place < count; place++)
			if (slots[place].address == own->address &&
			    slots[place].size == own->size &&
			    (slots[place].access & own->access) == own->access)
				break;
		if (place == count)
			return 0;
		places[i] = place;
		found |= BIT(place);
	}
	return found;
}

static void take_values(const struct watch *watch, const struct debugd_sdtrig_hit *taken,
			const u8 *places, struct hit_event *hit)
{
	unsigned int i, offset = 0;

	hit->flags |= (taken->access & SDTRIG_LOAD ? HIT_READ : 0) |
		      (taken->access & SDTRIG_STORE ? HIT_WRITE : 0);
	if (taken->flags || watch->probe->state.flags & PROBE_SHARED)
		hit->flags |= HIT_UNCERTAIN;
	for (i = 0; i < watch->set.count; offset += watch->set.slots[i++].size) {
		memcpy(hit->old.bytes + offset, &taken->before[places[i]],
		       watch->set.slots[i].size);
		memcpy(hit->new.bytes + offset, &taken->after[places[i]], watch->set.slots[i].size);
		if (!(taken->known & BIT(places[i])))
			hit->flags |= HIT_NO_OLD | HIT_NO_NEW;
	}
}

/* Reporting an access by debugd itself could cause the next one. */
static bool is_own_access(const struct watch *watch, const struct hit_event *hit)
{
	const s32 *own_pids = watch->session->table->own_pids;

	return !watch->space && hit->event.pid &&
	       (hit->event.pid == own_pids[0] || hit->event.pid == own_pids[1]);
}

static bool report_to(struct watch *watch, const struct debugd_sdtrig_hit *taken, const u8 *places)
{
	const u32 flags =
		HIT_EXACT | (sdtrig_is_kernel_address(watch->address) ? HIT_IN_KERNEL : 0);
	struct hit_event *hit __free(record) = record_begin(watch, taken->registers, flags);
	struct probe_state *state = &watch->probe->state;

	watch->probe->runs++;
	if (watch->size)
		take_values(watch, taken, places, hit);
	if (watch->size && watch->space)
		calls_note_hit(watch, hit);
	if (!(state->flags & PROBE_LIVE))
		return false;
	if (!is_own_access(watch, hit) && record_is_wanted(watch, hit))
		return record_send(watch, hit, true);
	add_count(&state->drops.filtered, 1);
	return false;
}

bool report_hit(struct list_head *watches, const struct debugd_sdtrig_slot *slots,
		unsigned int count, const struct debugd_sdtrig_hit *hit)
{
	u8 places[DEBUGD_SDTRIG_MAX_SLOTS];
	struct watch *watch;
	bool stops = false;

	list_for_each_entry_rcu(watch, watches, link) {
		if (!(watch->set.slots[0].access & hit->access) ||
		    !(find_places(watch, slots, count, places) & hit->slots) ||
		    !watch_may_see(watch))
			continue;
		/* The kernel has trapped on behalf of this module, which is making a record. */
		if (harts_this()->is_recording)
			add_count(&watch->probe->state.drops.filtered, 1);
		else
			stops |= report_to(watch, hit, places);
	}
	return stops;
}

bool report_unstepped(struct list_head *watches, const struct debugd_sdtrig_slot *slots,
		      unsigned int count, const struct debugd_sdtrig_hit *hit)
{
	u8 places[DEBUGD_SDTRIG_MAX_SLOTS];
	struct watch *watch;
	bool waits = false;

	list_for_each_entry_rcu(watch, watches, link) {
		if (!(find_places(watch, slots, count, places) & hit->slots) ||
		    !watch_may_see(watch))
			continue;
		watch->held_since = watch->held_since ?: jiffies;
		if (watch->process != task_tgid(current) ||
		    time_after(jiffies, watch->held_since + MOVE_PATIENCE)) {
			watch_end(watch, ALARM_CANNOT_PASS);
			continue;
		}
		watch_raise_alarm(watch, ALARM_EXCLUSIVE);
		waits = true;
	}
	return waits;
}

void report_loss(struct list_head *watches, const struct task_struct *task)
{
	struct watch *watch;

	list_for_each_entry_rcu(watch, watches, link)
		if (READ_ONCE(watch->is_started) && watch_covers(watch, task))
			add_count(&watch->probe->state.drops.lost, 1);
}

static bool is_first_of_session(const struct space *space, const struct watch *watch)
{
	const struct watch *other;

	list_for_each_entry_rcu(other, &space->watches, link)
		if (other->session == watch->session && other->process == watch->process &&
		    READ_ONCE(other->is_started) && watch_covers(other, current))
			return other == watch;
	return false;
}

void report_crash(struct space *space, const struct signal_cause *cause)
{
	struct watch *watch;

	list_for_each_entry_rcu(watch, &space->watches, link)
		if (watch->process == task_tgid(current) && is_first_of_session(space, watch) &&
		    watch_may_see(watch))
			record_send_crash(watch, cause);
}
