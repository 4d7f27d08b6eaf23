/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Builds the record of a hit or a crash, filters it, and sends it to a watch's ring. All of this
 * needs interrupts off. */
#ifndef RECORD_H
#define RECORD_H

#include <linux/cleanup.h>

#include "arch/riscv/kmod/watches.h"

/* Starts a record of the current thread, in the hart's own buffer. Declare the result with
 * __free(record). */
struct hit_event *record_begin(const struct watch *watch, const u64 *registers, u32 flags);
void record_end(const struct hit_event *hit);
DEFINE_FREE(record, struct hit_event *, record_end(_T))

/* Whether --changes and the condition let the hit through. */
bool record_is_wanted(const struct watch *watch, struct hit_event *hit);
/* Adds the code and the stack, and sends the hit or counts it as lost. Returns whether the thread
 * has to stop. */
bool record_send(const struct watch *watch, struct hit_event *hit, bool may_stop);

void record_send_crash(const struct watch *watch, const struct signal_cause *cause);

#endif
