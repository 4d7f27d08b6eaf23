/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Stands in for libc's header, in the files that the module shares with user space. */
#include <linux/types.h>
