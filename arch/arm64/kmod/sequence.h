/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Runs the rest of an exclusive sequence that a trap has broken. */
#ifndef SEQUENCE_H
#define SEQUENCE_H

#include "arch/arm64/exclusive.h"
#include "arch/arm64/kmod/emulate.h"

/* A compare-and-swap of some of the bits in 16 aligned bytes. */
struct swap {
	__u64 address;			      /* of the access, which lies within those bytes */
	unsigned __int128 compared, expected; /* a mask, and the value under it */
	unsigned __int128 replaced, desired;  /* likewise */
};

/* Neither function sleeps. */
struct sequence_memory {
	_Bool (*read)(__u64 address, void *buffer, unsigned int size);
	/* Is atomic and fully ordered. Returns STORED, RETRIES or BLOCKED. */
	enum sequence_outcome (*swap)(const struct swap *swap);
};

/* `code` is the exclusive load or store that has just been stepped. `cpu` changes only if the
 * outcome is SEQUENCE_STORED. */
enum sequence_outcome sequence_finish(struct cpu_state *cpu, __u32 code,
				      const struct sequence_memory *memory);

#endif
