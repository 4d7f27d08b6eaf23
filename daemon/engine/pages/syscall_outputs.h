/* Tells which bytes of its result structures a blocking system call is certain to have written. A
 * bounce buffer alone cannot show a write that leaves a byte as it was. */
#pragma once

#include "daemon/tracee/syscall/syscall_memory.h"

struct call_outcome {
    struct call_context context; /* the call's earlier buffers are up to date in its memory */
    int64_t result;
    bool has_changed; /* some byte of this buffer differs from before the call */
};

/* Sets `written[i]` for each such byte of the buffer, and leaves the other elements alone. */
void syscall_buffer_mark_output(const struct syscall_buffer *buffer,
                                const struct call_outcome *outcome, bool *written);
