/* Works out what the instruction or the system call of a BPF record did to the probe's bytes, where
 * the trap alone does not say. */
#pragma once

#include "arch/decoder.h"
#include "daemon/engine/syscall_effect.h"

/* For slots that trap before the access. Replaces HIT_NEARBY by HIT_READ or HIT_WRITE. Returns
 * false if the instruction did not touch the bytes. */
bool attribute_trap(struct decoder *decoder, const struct probe *probe, struct hit_event *hit);
/* Returns whether the record's system call can have made the change, and sets the hit's flags. */
bool attribute_syscall(const struct probe *probe, struct hit_event *hit);
/* Returns how the record's system call can have written the bytes. Where the result overwrites the
 * first argument, the record has that argument in `address`. */
enum syscall_effect find_syscall_effect(const struct probe *probe, const struct hit_event *hit);

/* For a trap in the kernel on x86, which does not tell a read from a write. Sets HIT_READ or
 * HIT_WRITE, where the values or the call show which it was. */
void attribute_kernel_trap(const struct probe *probe, struct hit_event *hit);
