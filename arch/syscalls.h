/* The names of system calls, from the kernel headers that the build used. */
#pragma once

#include "arch/arch.h"

/* NULL if there is no such call, or `arch` is not the host's. */
const char *native_syscall_name(const struct arch *arch, long number);
/* The same for the 32-bit programs that the architecture `host` runs. */
const char *compat_syscall_name(const struct arch *host, long number);
