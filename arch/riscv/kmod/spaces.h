/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Keeps a record for each address space that has a watch, or a thread that has trapped. */
#ifndef SPACES_H
#define SPACES_H

#include <linux/hashtable.h>
#include <linux/mm_types.h>
#include <linux/refcount.h>

struct space {
	struct hlist_node node;
	struct rcu_head rcu;
	struct mm_struct *mm;
	refcount_t users;
	struct list_head watches;

	/* Guards the rest, and the records of its threads. An instruction is interpreted and
	 * reported under it, which makes the values of racing threads exact. */
	raw_spinlock_t lock;
	/* Other threads wait while this one steps over a hit, or its tracer has yet to take one. */
	struct task_struct *turn;
	bool has_waiters;
	unsigned int stepping; /* how many threads are */
	u64 traps;
};

#define SPACES_HASH_BITS 8
extern DECLARE_HASHTABLE(spaces, SPACES_HASH_BITS);

/* Needs RCU, or interrupts off. */
static inline struct space *space_find(const struct mm_struct *mm)
{
	struct space *space;

	hash_for_each_possible_rcu(spaces, space, node, (unsigned long)mm)
		if (space->mm == mm)
			return space;
	return NULL;
}

/* Finds or makes the record, and may sleep. Returns NULL if there is no memory. */
struct space *space_get(struct mm_struct *mm);
/* The same for the address space of a process. Returns an ERR_PTR() on failure. */
struct space *space_get_of_process(struct pid *process);
void space_put(struct space *space);

#endif
