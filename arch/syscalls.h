/* The names of system calls, from the kernel headers that the build used. */
#pragma once

#include "arch/arch.h"

/* The kernel's own errno for "repeat the call, unless a handler runs", and its greatest errno. */
enum { RESTART_UNLESS_HANDLED = 514, MAX_ERRNO = 4095 };

/* NULL if there is no such call, or `arch` is not the host's. */
const char *native_syscall_name(const struct arch *arch, long number);
/* The same for the 32-bit programs that the architecture `host` runs. */
const char *compat_syscall_name(const struct arch *host, long number);
/* For a program that this host runs; -1 if there is no such call. */
long syscall_number(const struct arch *arch, const char *name);

/* For `failed_call`, from the call's number (negative outside one) and its result. */
long syscall_failure(int64_t number, int64_t result, int *error);
