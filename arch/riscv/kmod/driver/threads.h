/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Keeps a record for each user-mode thread that has trapped, or that a tracer has given slots. A
 * step ends or is given up whenever its thread leaves the hart, so slots change only between steps.
 *
 * Locks nest in this order: the run queue's or the signal lock, the lock of the table of threads, a
 * space's lock, a ring's lock.
 */
#ifndef THREADS_H
#define THREADS_H

#include "arch/riscv/kmod/stepper.h"
#include "arch/riscv/kmod/watches.h"

struct thread {
	struct hlist_node node;
	struct rcu_head rcu;
	struct task_struct *task; /* no reference: its exit removes the record */
	struct space *space;

	/* Its own slots, which come first among the stepper's, and the hit on those. */
	struct session *session;
	struct debugd_sdtrig_set own;
	bool is_traced; /* if not, it has set them itself, and does not stop */
	bool has_hit;
	struct debugd_sdtrig_hit hit;

	u64 generation; /* of the watches that the stepper's slots are from */
	struct stepper stepper;
	bool is_stepping, needs_stop, is_held;
	/* The space's count at the start of this access, or 0 if another was under way then. */
	u64 traps;
};

/* Threads wait here for the turn in their space. */
extern wait_queue_head_t turn_waiters;

/* These three need RCU, or interrupts off. */
struct thread *thread_find(const struct task_struct *task);
/* Adds the slots of the watches that cover the task. */
void task_collect_slots(const struct task_struct *task, struct debugd_sdtrig_set *set);
bool task_is_watched(const struct task_struct *task);

/* Gives the task a record, unless it has one. It may sleep. */
int thread_add(struct task_struct *task, struct mm_struct *mm, bool has_device_lock);
void threads_remove_current(void);

/* These five need the lock of the thread's space. */
void thread_bring_up_to_date(struct thread *thread);
/* `set` may be NULL. */
void thread_replace_own(struct thread *thread, struct session *session,
			const struct debugd_sdtrig_set *set);
void thread_settle(struct thread *thread, enum stepper_verdict verdict);
/* Returns whether the thread has to stop for a hit. The caller sees to that. */
bool thread_take_stop(struct thread *thread);
void thread_try_to_stop(struct thread *thread);

/* These stop a thread for its tracer, if it has one, before it returns to user mode. The first
 * needs the signal lock. */
void task_request_stop(struct task_struct *task);
void threads_stop_current(void);

/* The rest need the device's lock. This tells whether each thread with slots of its own has
 * triggers enough for a new watch. */
bool threads_have_room(const struct watch *watch);
/* Takes away the slots that were set through this session. */
void threads_forget(const struct session *session);
/* Frees every thread's record. No thread may have slots any more. */
void threads_clear(void);

#endif
