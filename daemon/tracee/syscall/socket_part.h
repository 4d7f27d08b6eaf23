/* Adapts a part to a socket, so that it has no effects that the program's own call would not have.
 *
 * A call that has moved some bytes leaves the socket's error for the next call, and raises no
 * SIGPIPE. One that has moved none takes the error, and does raise it. So a part that would block
 * before its first byte is replaced by a ppoll. */
#pragma once

#include "daemon/tracee/syscall/transfer_call.h"

/* `part` moves a piece of memory, and `socket` is a copy of its descriptor. Sets
 * `thread->restart.part_mode`, and returns false if the part cannot be made. */
bool socket_part_adapt(struct thread *thread, const struct transfer *transfer, int socket,
                       struct system_call *part);

/* The socket's timeout for this transfer, in ns; 0 if it has none. */
uint64_t socket_part_timeout(const struct transfer *transfer, int socket);
/* Whether that is for the whole call. Otherwise it starts again whenever some bytes have moved. */
bool socket_timeout_spans_call(const struct transfer *transfer, int socket);
