/* Maps the file that is shared with a target, and holds its lease: a word that tells the runtime
 * that the worker is alive. */
#pragma once

#include "arch/x86/inline/layout.h"

/* NULL on failure, with errno set. */
struct inline_file *lease_map(int fd);
/* Also ends the lease. */
void lease_unmap(struct inline_file *file);
