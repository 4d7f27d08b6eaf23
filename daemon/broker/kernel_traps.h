/* Makes the kernel's accesses to user memory trap on arm64's data slots. These functions are
 * thread-safe. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct kernel_traps;

struct kernel_traps *kernel_traps_new(void);
void kernel_traps_free(struct kernel_traps *traps);

/* They trap, on every CPU, until each successful call has been undone by kernel_traps_release. */
MUST_USE struct error *kernel_traps_hold(struct kernel_traps *traps);
void kernel_traps_release(struct kernel_traps *traps);
/* For a CPU that has come online. Returns false on failure. */
bool kernel_traps_arm_cpu(struct kernel_traps *traps, int cpu);
