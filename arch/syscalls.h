/* Maps system call numbers to names and back, from the kernel headers that the build used. */
#pragma once

#include "arch/arch.h"

/* The kernel's ERESTARTNOHAND, which repeats a call unless a signal handler runs; and the greatest
 * errno. */
enum { RESTART_UNLESS_HANDLED = 514, MAX_ERRNO = 4095 };

/* Returns a static name, or NULL if there is no such call or `arch` is not the host's. */
const char *native_syscall_name(const struct arch *arch, long number);
/* The same for the 32-bit programs that the architecture `host` runs. */
const char *compat_syscall_name(const struct arch *host, long number);
/* Returns a call's number in a program that this host can run, or -1 if there is no such call. */
long syscall_number(const struct arch *arch, const char *name);

/* Implements an architecture's `failed_call`. `number` is negative outside a system call. */
long syscall_failure(int64_t number, int64_t result, int *error);
