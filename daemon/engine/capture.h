/* Copying what names a stopped thread's frames later. The BPF program does the same in the kernel.
 */
#pragma once

#include "daemon/engine/target.h"

/* Given `tid`, `pc` and `registers`, fills in the thread's name, CPU, code and stack, and the
 * record's size. */
void capture_thread(const struct target *target, struct hit_event *hit, uint64_t stack_limit);
