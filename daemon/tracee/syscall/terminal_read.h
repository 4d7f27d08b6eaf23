/* Finds what a blocking read of a terminal in noncanonical mode waits for. See termios(3). */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Both are 0 for any other file. They are also 0 if VMIN and VTIME are both set: the read then
 * waits for a time after its latest byte, and the kernel does not tell when that came. */
struct terminal_wait {
    uint64_t bytes;
    uint64_t timeout; /* in ns, for the first byte */
};

/* The kernel ends a read once it has this many bytes, whatever VMIN is. */
enum { TERMINAL_BYTES_MAX = 64 };

struct terminal_wait terminal_wait_of(const struct thread *thread, int fd);
