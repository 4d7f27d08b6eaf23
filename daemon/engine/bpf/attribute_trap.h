/* What the instruction or the system call of a hit did to the probe's bytes, where slots trap
 * before the access. */
#pragma once

#include "arch/decoder.h"
#include "daemon/engine/missed_writes.h"

/* Gives the hit its direction, in place of HIT_NEARBY. False if it did not touch the bytes. */
bool attribute_trap(struct decoder *decoder, const struct probe *probe, struct hit_event *hit);
/* Whether the call can have made the change. Its first argument comes in the hit's `address`. */
bool attribute_syscall(const struct probe *probe, struct hit_event *hit);
/* How the system call of such a hit can have written the bytes. */
enum syscall_effect aim_find_call_reach(const struct probe *probe, const struct hit_event *hit);
