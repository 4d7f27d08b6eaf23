/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Holds what the threads of one open descriptor share: the turn to step, and the queue of samples.
 * Only the thread that has the turn steps over a hit, which keeps hits in order. */
#ifndef SESSION_H
#define SESSION_H

#include <linux/irq_work.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/wait.h>

#include "arch/riscv/kmod/stepper.h"

struct session {
	struct kref ref;
	struct mutex control; /* for read and ioctl */
	bool restricted, closed;
	atomic64_t lost;
	wait_queue_head_t changed;
	struct irq_work wake; /* the scheduler's hooks cannot wake a thread themselves */

	struct task_struct *turn; /* the one thread that may step over a hit */
	atomic_t out_of_turn;	  /* how many threads are stepping without the turn */

	raw_spinlock_t queue_lock;
	struct debugd_sdtrig_sample *queue;
	unsigned int head, tail;
};

struct session *session_new(void);
void session_put(struct session *session);

/* Waits for the turn, and may sleep. Returns false if a signal came first. After a long wait it
 * gives up, and returns true. */
bool session_await_turn(struct session *session);
void session_end_turn(struct session *session, struct task_struct *task);

int session_make_queue(struct session *session);
/* Queues the stepper's hit, with its slots and the current thread's stack. */
void session_enqueue(struct session *session, const struct stepper *stepper);
bool session_has_sample(struct session *session);
/* Copies out as many whole samples as there are, and as fit. */
ssize_t session_dequeue(struct session *session, char __user *buffer, size_t size);

#endif
