/* Adapts a part to a socket, so that it has no effects that the program's own call would not have.
 */
#include "daemon/tracee/syscall/socket_part.h"

#include <poll.h>
#include <sys/ioctl.h>

#include "arch/syscalls.h"
#include "base/socket.h"
#include "daemon/tracee/syscall/borrowed_stack.h"
#include "daemon/tracee/syscall/timeout.h"

/* A Unix socket's call takes the error in any case, and its ppoll misses a shutdown. With
 * notifications in the error queue, a ppoll returns although the call would go on. */
static bool may_poll(int socket)
{
    return socket_option(socket, SO_DOMAIN) != AF_UNIX && socket_option(socket, SO_ZEROCOPY) <= 0 &&
           socket_option(socket, SO_TIMESTAMPING) <= 0;
}

/* Only a try shows whether a socket has room. For receiving it is no use: its short count would
 * bring the control data too soon. */
static enum part_mode choose_mode(enum part_mode next, bool sends, int socket)
{
    int queued;

    if (!may_poll(socket))
        return PART_BLOCKS;
    if (sends || next == PART_BLOCKS)
        return next;
    return ioctl(socket, FIONREAD, &queued) || queued ? PART_BLOCKS : PART_WAITS;
}

bool socket_part_adapt(struct thread *thread, const struct transfer *transfer, int socket,
                       struct system_call *part)
{
    const struct arch *arch = thread->tracee->arch;
    struct restart *restart = &thread->restart;
    const bool sends = transfer->kind->direction == SENDS;

    if (transfer_peeks(transfer) || restart->filter == PART_FILTERED)
        return true;
    restart->part_mode = choose_mode(restart->next_part_mode, sends, socket);
    if (restart->part_mode == PART_WAITS) {
        const struct pollfd wait = {transfer->fd, sends ? POLLOUT : POLLIN, 0};

        *part = (struct system_call){syscall_number(arch, "ppoll"),
                                     {borrowed_stack_write(thread, &wait, sizeof wait), 1},
                                     .end = part->end};
        return part->arguments[0];
    }
    if (sends) {
        const bool is_write = part->number == syscall_number(arch, "write");

        part->number = syscall_number(arch, "sendto");
        part->arguments[3] = (is_write ? MSG_NOSIGNAL : part->arguments[3]) |
                             (restart->part_mode == PART_TRIES ? MSG_DONTWAIT : 0);
    }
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
