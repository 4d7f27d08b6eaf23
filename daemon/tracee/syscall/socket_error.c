/* Makes up for a part that has failed on a socket. */
#include "daemon/tracee/syscall/socket_error.h"

#include <errno.h>

#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/transfer_call.h"
#include "daemon/tracee/thread/descriptor.h"

/* A program that has had a short count usually tries again at once. */
enum { CALLS_TO_FOLLOW = 100 };

static bool is_sigpipe_due(const struct thread *thread)
{
    return thread_find_queued(thread, QUEUE_OF_THREAD,
                              SIGNAL_BIT(SIGPIPE) & ~thread_signal_mask(thread), NULL, NULL);
}

static void drop_sigpipe(struct thread *thread, int64_t result)
{
    if (result == -EPIPE && is_sigpipe_due(thread))
        thread->restart.phase = RESTART_REST_BROKEN;
}

static bool ends_connection(int64_t error)
{
    return error == ECONNRESET || error == ECONNABORTED || error == ETIMEDOUT ||
           error == EHOSTUNREACH || error == ENETUNREACH;
}

/* The registers are kept as they are, since ppc64 has two ways to show a failure. */
void socket_error_note(struct thread *thread, int64_t result)
{
    const struct arch *arch = thread->tracee->arch;
    const struct register_flag *failure = &arch->calls->failure;
    struct transfer transfer;

    if ((result != -EPIPE && !ends_connection(-result)) ||
        !transfer_read(thread->tracee, &thread->restart.call, &transfer) ||
        !transfer_moves_memory(&transfer))
        return;

    const struct file_status file = descriptor_status(thread, transfer.fd);
    const uint64_t *values = thread_registers(thread)->value;
    if (file.type != S_IFSOCK)
        return;
    drop_sigpipe(thread, result);
    if (result != -EPIPE && descriptor_has_protocol(thread, transfer.fd, "TCP"))
        thread->restart.taken_error =
            (struct taken_error){file.identity, values[arch->result],
                                 values[failure->index] & failure->mask, CALLS_TO_FOLLOW};
}

/* With its error gone, the socket reads as ended, and a write finds it shut. */
void socket_error_hand_back(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    struct taken_error *taken = &thread->restart.taken_error;
    struct transfer transfer;

    taken->calls_to_follow -= taken->calls_to_follow > 0;
    if (!taken->socket.inode || !transfer_read(thread->tracee, &thread->call, &transfer))
        return;

    const int64_t result = thread_call_result(thread);
    if (result != (transfer.kind->direction == SENDS ? -EPIPE : 0) ||
        !transfer_may_have_room(&transfer, 0) ||
        !files_are_same(descriptor_status(thread, transfer.fd).identity, taken->socket))
        return;

    struct registers registers = *thread_registers(thread);
    registers.value[arch->result] = taken->result;
    registers.value[arch->calls->failure.index] |= taken->failure_flag;
    thread_put_registers(thread, &registers);
    drop_sigpipe(thread, result);
    *taken = (struct taken_error){0};
}

bool socket_error_has_signal(const struct thread *thread)
{
    return thread->restart.phase == RESTART_REST_BROKEN && is_sigpipe_due(thread);
}

bool socket_error_takes_signal(struct thread *thread, int signal)
{
    const bool is_ours = signal == SIGPIPE && thread->restart.phase == RESTART_REST_BROKEN;

    if (is_ours)
        thread->restart.phase = RESTART_NONE;
    return is_ours;
}
