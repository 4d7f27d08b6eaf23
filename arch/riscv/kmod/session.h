/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Holds what belongs to one open descriptor: its owner, its client, and the table and ring that it
 * shares with that client's worker. */
#ifndef SESSION_H
#define SESSION_H

#include <linux/irq_work.h>
#include <linux/mm_types.h>
#include <linux/wait.h>
#include <linux/xarray.h>

#include "arch/riscv/kmod/debugd_sdtrig.h"
#include "daemon/ipc/shared_maps.h"

struct session {
	struct pid *owner;
	struct pid_namespace *namespace; /* the owner's */
	struct debugd_sdtrig_client client;
	struct xarray watches; /* by probe */
	atomic64_t lost;

	/* The worker can write all of this. It is NULL until the client is set. */
	void *shared;
	struct bpf_table *table;

	arch_spinlock_t ring_lock;
	u64 written; /* the writer's position; the mapping has only a copy */
	wait_queue_head_t readers;
	struct irq_work wake; /* a hook or a trap may not be able to wake a thread itself */
};

struct session *session_new(void);
/* No watch and no thread may refer to it any more. */
void session_free(struct session *session);

int session_set_client(struct session *session, const struct debugd_sdtrig_client *client);
int session_map(struct session *session, struct vm_area_struct *area);

/* The next three need interrupts off, and the hart's `is_recording` set. */
bool session_is_nearly_full(const struct session *session);
/* Returns room for a record, or NULL if the ring is full. session_commit() must follow. The worker
 * can change those bytes at any time, so they must never be read back. */
void *session_reserve(struct session *session, u32 size);
/* `size` is at most what was reserved. */
void session_commit(struct session *session, u32 size);

/* Has the worker look at the table's alarms. This may be called from any context. */
void session_wake(struct session *session);

#endif
