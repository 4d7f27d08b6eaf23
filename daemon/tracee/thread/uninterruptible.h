/* Finds the threads that are in a long uninterruptible wait, as for a dead file server or a vfork
 * child. No tracer can stop such a thread, and the others must not stay stopped until it wakes. */
#pragma once

#include "arch/arch.h"
#include "base/array.h"

/* Waits up to `patience` ns for those threads to wake. Returns the ids of the ones that have not,
 * in an array that the caller frees. */
UT_array *uninterruptible_threads(int dir, uint64_t patience);

/* Reads such a thread's pc and stack pointer, which are all that /proc shows. False if it has
 * woken. */
bool uninterruptible_registers(const struct arch *arch, int dir, pid_t tid,
                               struct registers *registers);
