/* Finds what a blocking read of a terminal in noncanonical mode waits for. See termios(3). */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Both are 0 for any other file. */
struct terminal_wait {
    uint64_t bytes;
    uint64_t timeout; /* in ns: for the first byte if `bytes` is 0, and else for each later one */
};

/* `fd` is a character device. */
struct terminal_wait terminal_wait_of(const struct thread *thread, int fd);
