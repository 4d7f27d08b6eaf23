/* Copies a stopped thread's stack and code into a record, from which the client later names its
 * frames. The BPF program does the same inside the kernel. */
#pragma once

#include "daemon/engine/target.h"

/* Given the record's `tid`, `pc` and `registers`, fills in the thread's name, CPU, code and stack,
 * and the record's size. The record needs room for `stack_limit` bytes of stack. */
void capture_thread(const struct target *target, struct hit_event *hit, uint64_t stack_limit);
