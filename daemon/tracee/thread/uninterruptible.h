/* Threads in a long uninterruptible wait, as for a dead file server or a vfork child. No tracer can
 * stop one, and the other threads must not be held until it wakes. */
#pragma once

#include "arch/arch.h"
#include "base/array.h"

/* Waits up to `patience` ns for each such thread to move. Returns the ids of those that have not.
 */
UT_array *uninterruptible_threads(int dir, uint64_t patience);

/* Its pc and stack pointer, which are all that the kernel tells. False if it has woken. */
bool uninterruptible_registers(const struct arch *arch, int dir, pid_t tid,
                               struct registers *registers);
