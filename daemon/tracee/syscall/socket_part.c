/* Adapts a part to a socket, so that it has no effects that the program's own call would not have.
 */
#include "daemon/tracee/syscall/socket_part.h"

#include <poll.h>

#include "arch/syscalls.h"
#include "base/socket.h"
#include "daemon/tracee/syscall/borrowed_stack.h"
#include "daemon/tracee/syscall/timeout.h"
#include "daemon/tracee/thread/seccomp.h"

/* A filter of the program's own could kill it for these calls. */
bool socket_part_adapt(struct thread *thread, const struct transfer *transfer,
                       struct system_call *part)
{
    const struct arch *arch = thread->tracee->arch;
    struct restart *restart = &thread->restart;
    const bool sends = transfer->kind->direction == SENDS;

    if (transfer_peeks(transfer) || thread_seccomp(thread) != SECCOMP_HARMLESS)
        return true;
    restart->part_mode = restart->next_part_mode;
    if (restart->part_mode == PART_WAITS) {
        const struct pollfd wait = {transfer->fd, sends ? POLLOUT : POLLIN, 0};

        *part = (struct system_call){syscall_number(arch, "ppoll"),
                                     {borrowed_stack_write(thread, &wait, sizeof wait), 1},
                                     .end = part->end};
        return part->arguments[0];
    }
    if (part->number == syscall_number(arch, sends ? "write" : "read")) {
        part->number = syscall_number(arch, sends ? "sendto" : "recvfrom");
        part->arguments[3] = sends ? MSG_NOSIGNAL : 0;
    }
    part->arguments[3] |= restart->part_mode == PART_TRIES ? MSG_DONTWAIT : 0;
    return true;
}

uint64_t socket_part_timeout(const struct transfer *transfer, int socket)
{
    return socket_timeout(socket, transfer->kind->direction == SENDS ? SO_SNDTIMEO : SO_RCVTIMEO);
}

bool socket_timeout_spans_call(const struct transfer *transfer, int socket)
{
    return transfer_moves_memory(transfer) &&
           (transfer->kind->direction != SENDS || socket_option(socket, SO_DOMAIN) != AF_UNIX);
}
