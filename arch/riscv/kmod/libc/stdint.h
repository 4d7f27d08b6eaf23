/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Stands in for libc's header, in the files that the module shares with user space. */
#include <linux/bitops.h>
#include <linux/limits.h>
#include <linux/types.h>

#define UINT64_C(value) value##ULL
#define UINT64_MAX U64_MAX
/* The builtin would call libgcc, which the kernel does not have. */
#define __builtin_popcountll hweight64
