// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Holds what the threads of one open descriptor share: the turn to step, and the queue of
 * samples. */
#include "arch/riscv/kmod/session.h"

#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "arch/riscv/sdtrig.h"

/* The wait is bounded, because a tracer may wait for this thread to stop before it takes the hit of
 * the thread that has the turn. */
#define TURN_PATIENCE HZ

static void wake(struct irq_work *work)
{
	wake_up(&container_of(work, struct session, wake)->changed);
}

struct session *session_new(void)
{
	struct session *session = kzalloc(sizeof(*session), GFP_KERNEL);

	if (!session)
		return NULL;
	kref_init(&session->ref);
	mutex_init(&session->control);
	init_waitqueue_head(&session->changed);
	init_irq_work(&session->wake, wake);
	raw_spin_lock_init(&session->queue_lock);
	return session;
}

static void session_free(struct kref *ref)
{
	struct session *session = container_of(ref, struct session, ref);

	irq_work_sync(&session->wake);
	vfree(session->queue);
	kfree(session);
}

void session_put(struct session *session)
{
	kref_put(&session->ref, session_free);
}

static void announce(struct session *session)
{
	if (wq_has_sleeper(&session->changed))
		irq_work_queue(&session->wake);
}

static bool take_turn(struct session *session)
{
	struct task_struct *holder = cmpxchg(&session->turn, NULL, current);

	return !holder || holder == current || READ_ONCE(session->closed);
}

bool session_await_turn(struct session *session)
{
	long patience = TURN_PATIENCE;
	DEFINE_WAIT(wait);
	bool may_go;

	if (take_turn(session))
		return true;
	for (;;) {
		prepare_to_wait_exclusive(&session->changed, &wait, TASK_INTERRUPTIBLE);
		may_go = take_turn(session) || !patience;
		if (may_go || signal_pending(current))
			break;
		patience = schedule_timeout(patience);
	}
	finish_wait(&session->changed, &wait);
	/* This thread may have used up a wake-up without taking the turn, so pass it on. */
	if (!READ_ONCE(session->turn))
		announce(session);
	return may_go;
}

void session_end_turn(struct session *session, struct task_struct *task)
{
	if (cmpxchg(&session->turn, task, NULL) == task)
		announce(session);
}

int session_make_queue(struct session *session)
{
	if (!session->queue)
		session->queue =
			vzalloc(array_size(DEBUGD_SDTRIG_QUEUE_LENGTH, sizeof(*session->queue)));
	return session->queue ? 0 : -ENOMEM;
}

static u32 copy_stack(u8 *bytes, unsigned long sp)
{
	u32 done = 0;

	while (done < DEBUGD_SDTRIG_STACK_SIZE) {
		const u32 piece = min_t(u32, PAGE_SIZE - offset_in_page(sp + done),
					DEBUGD_SDTRIG_STACK_SIZE - done);

		if (copy_from_user_nofault(bytes + done, (void __user *)sp + done, piece))
			break;
		done += piece;
	}
	return done;
}

void session_enqueue(struct session *session, const struct stepper *stepper)
{
	const struct debugd_sdtrig_hit *hit = &stepper->hit;
	struct debugd_sdtrig_sample *sample;

	guard(raw_spinlock_irqsave)(&session->queue_lock);
	/* Pairs with the release in session_dequeue(): the reader has finished with the place. */
	if (session->head - smp_load_acquire(&session->tail) == DEBUGD_SDTRIG_QUEUE_LENGTH) {
		atomic64_inc(&session->lost);
		return;
	}
	sample = &session->queue[session->head % DEBUGD_SDTRIG_QUEUE_LENGTH];
	sample->hit = *hit;
	sample->set.count = stepper->count;
	memcpy(sample->set.slots, stepper->slots, sizeof(stepper->slots));
	sample->stack_size = copy_stack(sample->stack, hit->registers[SDTRIG_REG_SP]);
	/* Pairs with the acquire in session_has_sample(). */
	smp_store_release(&session->head, session->head + 1);
	announce(session);
}

bool session_has_sample(struct session *session)
{
	/* Pairs with the release in session_enqueue(). */
	return smp_load_acquire(&session->head) != session->tail;
}

ssize_t session_dequeue(struct session *session, char __user *buffer, size_t size)
{
	const size_t each = sizeof(*session->queue);
	size_t done;

	for (done = 0; size - done >= each && session_has_sample(session); done += each) {
		if (copy_to_user(buffer + done,
				 &session->queue[session->tail % DEBUGD_SDTRIG_QUEUE_LENGTH], each))
			return done ?: -EFAULT;
		/* Pairs with the acquire in session_enqueue(). */
		smp_store_release(&session->tail, session->tail + 1);
	}
	return done;
}
