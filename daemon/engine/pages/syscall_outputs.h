/* Which bytes of its result structures a blocking system call is certain to have written. */
#pragma once

#include "daemon/tracee/syscall/syscall_memory.h"

struct call_outcome {
    const struct arch *arch;
    const struct memory *memory; /* in which the earlier pieces of the call are up to date */
    int64_t result;
    bool has_changed; /* some byte of this piece has */
};

/* Sets `written[i]` for each such byte of the piece, and leaves the rest. */
void syscall_buffer_mark_output(const struct syscall_buffer *buffer,
                                const struct call_outcome *outcome, bool *written);
