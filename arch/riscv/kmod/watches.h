/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Keeps the watches, and works out which slots each thread needs for them. */
#ifndef WATCHES_H
#define WATCHES_H

#include <linux/sched/signal.h>

#include "arch/riscv/kmod/dbtr.h"
#include "arch/riscv/kmod/session.h"
#include "arch/riscv/kmod/spaces.h"

/* A change of the bytes that one thread has found, and that another's system call may have made. */
struct unclaimed_change {
	u64 time; /* 0 if there is none */
	pid_t finder;
	bool is_told; /* the worker knows of it */
	union value old, new;
};

struct watch {
	struct list_head link;
	struct rcu_head rcu;
	struct session *session;
	u32 index;
	struct bpf_probe *probe; /* in the table, so the worker can write it */

	struct space *space; /* NULL for the whole machine */
	struct pid *process, *thread;
	bool is_for_threads_only;
	struct debugd_sdtrig_set set;
	u64 address;
	u32 size; /* 0 for code */
	bool is_started, is_off;

	/* The space's lock guards these. */
	struct unclaimed_change change;
	unsigned long held_since; /* when a thread first had to wait for it to move; or 0 */

	struct kernel_condition condition; /* a copy, which has been checked */
};

/* The watches on user addresses of every process, and those on the kernel. Readers of any list need
 * RCU, or interrupts off. */
extern struct list_head machine_watches, kernel_watches;

/* The next five need the device's lock. watch_new() returns an ERR_PTR() on failure. */
struct watch *watch_new(struct session *session, const struct debugd_sdtrig_watch *request);
/* Checks that every thread that is not traced would have triggers enough. */
int watch_check_room(const struct watch *watch);
void watch_link(struct watch *watch);
void watch_unlink(struct watch *watch);
/* If it was linked, every hart must have been interrupted since it was unlinked. */
void watch_free(struct watch *watch);

/* Whether a thread with the slots `own` has triggers enough. `more` is a new watch, or NULL. */
bool watches_fit(const struct dbtr *hart, const struct space *space, const struct pid *thread,
		 const struct debugd_sdtrig_set *own, const struct watch *more);

/* A number that changes whenever the slots of some thread do. It is never 0. */
u64 watches_generation(void);
/* Adds the slots that the list's watches need in `task`. Slots on the same bytes are shared. */
void watches_collect(const struct list_head *list, const struct task_struct *task,
		     struct debugd_sdtrig_set *set);

static inline bool watch_covers(const struct watch *watch, const struct task_struct *task)
{
	return !READ_ONCE(watch->is_off) && (!watch->thread || watch->thread == task->thread_pid) &&
	       (!watch->is_for_threads_only || watch->process == task->signal->pids[PIDTYPE_TGID]);
}

/* Whether a guarded client could still trace the current thread. If not, the watch ends. */
bool watch_check_guard(struct watch *watch);

/* Whether the watch may see what the current thread does. Ask before reading anything for it. */
static inline bool watch_may_see(struct watch *watch)
{
	return READ_ONCE(watch->is_started) && watch_covers(watch, current) &&
	       (!watch->session->client.is_guarded || watch_check_guard(watch));
}

void watch_raise_alarm(const struct watch *watch, enum probe_alarm alarm);
/* Switches the watch off for good, and tells its worker why. */
void watch_end(struct watch *watch, enum probe_alarm reason);

#endif
