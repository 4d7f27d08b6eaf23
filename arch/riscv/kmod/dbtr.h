/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sets one hart's triggers through the firmware's Debug Triggers extension (SBI 3.0, "DBTR"). */
#ifndef DBTR_H
#define DBTR_H

#include "arch/riscv/kmod/debugd_sdtrig.h"
#include "arch/riscv/sdtrig.h"

#define DBTR_EXTENSION 0x44425452
#define DBTR_MAX_TRIGGERS DEBUGD_SDTRIG_MAX_SLOTS

enum dbtr_function {
	DBTR_COUNT,
	DBTR_SET_MEMORY,
	DBTR_READ,
	DBTR_INSTALL,
	DBTR_UPDATE,
	DBTR_UNINSTALL,
	DBTR_ENABLE,
	DBTR_DISABLE,
};

enum dbtr_icount {
	DBTR_ICOUNT_UNUSABLE,
	DBTR_ICOUNT_UNTRIED,
	DBTR_ICOUNT_PROVEN,
};

struct dbtr_set {
	unsigned int count;
	struct sdtrig_trigger triggers[DBTR_MAX_TRIGGERS];
};

struct dbtr {
	/* Returns the call's value, or a negative SBI error. */
	long (*call)(struct dbtr *hart, enum dbtr_function function, __u64 first, __u64 second);
	__u64 *memory; /* shared with the firmware */

	unsigned int triggers, methods;
	enum sdtrig_type type;
	enum dbtr_icount icount;
	bool reads_back;

	unsigned int entry_words;
	unsigned int kernel_count; /* the kernel's triggers, which come first in `loaded` */
	struct dbtr_set loaded;
	unsigned int index[DBTR_MAX_TRIGGERS]; /* the firmware's index of each one */
};

/* Finds out what the hart can do. `call` and `memory` must be set. Returns false if it has no
 * usable triggers. */
bool dbtr_start(struct dbtr *hart, __u64 physical_memory);
void dbtr_stop(struct dbtr *hart);

/* These replace the hart's triggers for user mode, and those for the kernel. If the firmware
 * refuses any, the hart is left with none. */
bool dbtr_load(struct dbtr *hart, const struct dbtr_set *wanted);
bool dbtr_load_kernel(struct dbtr *hart, const struct dbtr_set *wanted);
/* Switches the kernel's triggers off or on again. It reads and writes nothing but `hart`. */
void dbtr_enable_kernel(struct dbtr *hart, bool enable);
/* Reads one of the triggers for user mode. */
bool dbtr_read(struct dbtr *hart, unsigned int position, struct sdtrig_trigger *trigger);

/* Appends the triggers for a slot to `set`. Returns false if the slot is malformed, or the hart has
 * too few triggers or cannot express it. A slot for user mode cannot have the kernel's. */
bool dbtr_add_slot(const struct dbtr *hart, struct dbtr_set *set,
		   const struct debugd_sdtrig_slot *slot);

#endif
