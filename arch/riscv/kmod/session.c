// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Makes the memory that a descriptor shares with a worker, and writes records to its ring. */
#include "arch/riscv/kmod/session.h"

#include <linux/mm.h>
#include <linux/pid_namespace.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <uapi/linux/bpf.h>

#define SMALLEST_RING SZ_1M

static void wake(struct irq_work *work)
{
	wake_up_poll(&container_of(work, struct session, wake)->readers, EPOLLIN | EPOLLRDNORM);
}

struct session *session_new(void)
{
	struct session *session = kzalloc(sizeof(*session), GFP_KERNEL);

	if (!session)
		return NULL;
	session->owner = get_pid(task_tgid(current));
	session->namespace = get_pid_ns(task_active_pid_ns(current));
	session->ring_lock = (arch_spinlock_t)__ARCH_SPIN_LOCK_UNLOCKED;
	xa_init(&session->watches);
	init_waitqueue_head(&session->readers);
	init_irq_work(&session->wake, wake);
	return session;
}

void session_free(struct session *session)
{
	irq_work_sync(&session->wake);
	xa_destroy(&session->watches);
	put_pid(session->owner);
	put_pid_ns(session->namespace);
	vfree(session->shared);
	kfree(session);
}

int session_set_client(struct session *session, const struct debugd_sdtrig_client *client)
{
	const u64 table_offset = DEBUGD_SDTRIG_TABLE_OFFSET(PAGE_SIZE, client->ring_size);
	void *shared;

	if (session->shared || !is_power_of_2(client->ring_size) ||
	    client->ring_size < SMALLEST_RING || client->ring_size > BPF_RING_SIZE ||
	    client->pid_depth > MAX_PID_NS_LEVEL)
		return -EINVAL;
	shared = vmalloc_user(table_offset + sizeof(*session->table));
	if (!shared)
		return -ENOMEM;
	session->client = *client;
	session->table = shared + table_offset;
	/* Pairs with the acquire in session_map(), which takes no lock. */
	smp_store_release(&session->shared, shared);
	return 0;
}

int session_map(struct session *session, struct vm_area_struct *area)
{
	void *shared = smp_load_acquire(&session->shared); /* see session_set_client() */

	return shared ? remap_vmalloc_range(area, shared, area->vm_pgoff) : -ENXIO;
}

/* A reader's position that makes no sense gives a number above the ring's size. */
static u64 unread(const struct session *session)
{
	/* Pairs with the reader's release: it has finished with the bytes before that position. */
	return READ_ONCE(session->written) - smp_load_acquire((u64 *)session->shared);
}

bool session_is_nearly_full(const struct session *session)
{
	return unread(session) > session->client.ring_size / 8 * 7;
}

static u32 *next_header(const struct session *session)
{
	return session->shared + 2 * PAGE_SIZE + session->written % session->client.ring_size;
}

static void publish(struct session *session, u32 size, u32 flags)
{
	*next_header(session) = size | flags;
	WRITE_ONCE(session->written, session->written + BPF_RINGBUF_HDR_SZ + size);
	/* Pairs with the reader's acquire. */
	smp_store_release((u64 *)(session->shared + PAGE_SIZE), session->written);
}

void *session_reserve(struct session *session, u32 size)
{
	const u32 ring_size = session->client.ring_size, whole = BPF_RINGBUF_HDR_SZ + size;
	u32 to_end, skipped;

	arch_spin_lock(&session->ring_lock);
	/* A record never wraps, so the ring needs to be mapped only once. */
	to_end = ring_size - session->written % ring_size;
	skipped = whole > to_end ? to_end : 0;
	if (unread(session) > ring_size - skipped - whole) {
		arch_spin_unlock(&session->ring_lock);
		return NULL;
	}
	if (skipped)
		publish(session, skipped - BPF_RINGBUF_HDR_SZ, BPF_RINGBUF_DISCARD_BIT);
	return (void *)next_header(session) + BPF_RINGBUF_HDR_SZ;
}

void session_commit(struct session *session, u32 size)
{
	publish(session, size, 0);
	arch_spin_unlock(&session->ring_lock);
	/* The reader sets its flag and then looks at the ring once more. */
	smp_mb();
	if (take_count(&session->table->reader_sleeps))
		irq_work_queue(&session->wake);
}

void session_wake(struct session *session)
{
	irq_work_queue(&session->wake);
}
