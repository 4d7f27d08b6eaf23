/* Decides whether a transfer's short count is the doing of tracing. */
#include "daemon/tracee/syscall/short_count.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>

#include "base/clock.h"
#include "base/proc.h"
#include "base/socket.h"
#include "daemon/tracee/syscall/completion_wait.h"
#include "daemon/tracee/syscall/received_message.h"
#include "daemon/tracee/syscall/socket_part.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/terminal_read.h"
#include "daemon/tracee/thread/descriptor.h"
#include "daemon/tracee/thread/seccomp.h"

static struct read_minimum find_minimum(const struct thread *thread, int fd)
{
    const mode_t type = descriptor_status(thread, fd).type;

    if (type == S_IFCHR) {
        const struct terminal_wait wait = terminal_wait_of(thread, fd);

        return (struct read_minimum){wait.bytes, wait.bytes ? wait.timeout : 0};
    }

    AUTO_CLOSE int socket = descriptor_copy_socket(thread, fd, type);
    return (struct read_minimum){.bytes = MAX(socket_option(socket, SO_RCVLOWAT), 0)};
}

/* Most short reads have no minimum, so only one that has been woken is looked at. */
void short_count_note_minimum(struct thread *thread, const struct system_call *call, uint64_t done)
{
    struct transfer transfer;

    thread->restart.minimum = (struct read_minimum){0};
    if (transfer_read(thread->tracee, call, &transfer) && transfer.kind->direction != SENDS &&
        transfer.kind->shape != DATA_MESSAGES && transfer.fd >= 0 && !transfer_flags(&transfer) &&
        transfer_may_have_room(&transfer, done) && thread_may_have_been_woken(thread))
        thread->restart.minimum = find_minimum(thread, transfer.fd);
}

/* Whether the file's own timeout explains the short count. The answer is remembered, because
 * further stops on the way out of the call do not show when it began. */
static bool has_timed_out(struct thread *thread, uint64_t timeout, uint64_t done)
{
    struct restart *restart = &thread->restart;

    if (timeout && thread_is_leaving_call(thread) && thread->call.number >= 0 &&
        clock_now() - restart->began >= timeout)
        restart->final_count = done;
    return restart->final_count == done;
}

/* Credentials need the program's control buffer. A call that has none does not show whether a
 * change of sender has ended it. */
static bool unix_socket_has_more(const struct thread *thread, const struct transfer *transfer,
                                 int socket)
{
    return socket_option(socket, SO_PASSCRED) != 1 ||
           (transfer_receives_message(transfer) ? message_knows_control(thread, transfer->data)
                                                : thread_was_woken(thread));
}

/* Whether MSG_WAITALL would have waited for more. Only a stream does, and even that returns short
 * for an error or urgent data. A stream that has hung up may still hold bytes. */
static bool can_receive_more(const struct thread *thread, const struct transfer *transfer,
                             int socket)
{
    struct pollfd state = {.fd = socket};

    return socket_option(socket, SO_TYPE) == SOCK_STREAM &&
           (socket_option(socket, SO_DOMAIN) == AF_UNIX
                ? unix_socket_has_more(thread, transfer, socket)
                : socket_option(socket, SO_PROTOCOL) == IPPROTO_TCP) &&
           sockatmark(socket) != 1 && poll(&state, 1, 0) >= 0 && !(state.revents & POLLERR);
}

/* recvmmsg counts its timeout down to 0, in its fifth argument. */
static bool has_time_left(const struct tracee *tracee, const struct transfer *transfer)
{
    const uint64_t timeout = transfer->arguments[4];
    const size_t size =
        strstr(transfer->kind->name, "time64") ? sizeof(uint64_t) : tracee->arch->word_size;
    const struct memory memory = breakpoints_memory(tracee->breakpoints);
    uint64_t left[2] = {0};

    return !timeout || (memory_read(&memory, timeout, left, 2 * size) && (left[0] || left[1]));
}

/* On some kernels, an interrupted recvmmsg that has messages to return leaves EINTR or ERESTARTSYS
 * in the socket as its error. Our first part then takes that, and receives nothing. */
static bool socket_would_go_on(struct thread *thread, const struct transfer *transfer, int socket,
                               uint64_t done)
{
    const struct restart *restart = &thread->restart;
    const enum data_shape shape = transfer->kind->shape;
    /* Otherwise the call has been woken while it made progress, and may have taken any time. */
    const bool is_timed = socket_timeout_spans_call(transfer, socket) ||
                          restart_follows_idle_part(&thread->restart) ||
                          !thread_may_have_been_woken(thread);

    if (has_timed_out(thread, is_timed ? socket_part_timeout(transfer, socket) : 0, done))
        return false;
    /* Nothing shows a shutdown, after which a part that is not adapted would raise SIGPIPE. */
    if (transfer->kind->direction == SENDS)
        return !poll(&(struct pollfd){.fd = socket}, 1, 0) &&
               (restart->shows_parts || thread_may_have_been_woken(thread) ||
                thread_seccomp(thread) == SECCOMP_HARMLESS);
    if (shape == DATA_MESSAGES)
        return (!restart->shows_parts || !restart->last_part ||
                thread_may_have_been_woken(thread)) &&
               has_time_left(thread->tracee, transfer);
    /* With an offset, a second peek would get other bytes. */
    if (transfer_peeks(transfer) &&
        (!thread_may_have_been_woken(thread) || socket_option(socket, SO_PEEK_OFF) >= 0))
        return false;
    return can_receive_more(thread, transfer, socket);
}

/* Before Linux 6.9, there is no copy once the main thread has exited. The name of the protocol then
 * shows a stream, and a wake-up is the only sign that the short count is ours. */
static bool uncopied_socket_would_go_on(const struct thread *thread,
                                        const struct transfer *transfer)
{
    return (descriptor_has_protocol(thread, transfer->fd, "TCP") ||
            descriptor_has_protocol(thread, transfer->fd, "STREAM")) &&
           (transfer->kind->direction == SENDS ||
            (transfer->kind->shape == DATA_FLAT && !transfer_peeks(transfer))) &&
           (thread->restart.shows_parts || thread_may_have_been_woken(thread));
}

/* The kernel does not tell when the program's own call got its last byte. So the gap counts from
 * the start of a part that has moved nothing. */
static bool terminal_would_go_on(struct thread *thread, uint64_t done)
{
    return !has_timed_out(
        thread, restart_follows_idle_part(&thread->restart) ? thread->restart.minimum.gap : 0,
        done);
}

/* An idle server waits like this for ever, so we do not stay attached for it. */
static bool wait_would_go_on(const struct thread *thread)
{
    const uint64_t deadline = thread->restart.deadline;

    return !thread->tracee->is_detaching && (!deadline || clock_now() < deadline) &&
           thread_may_have_been_woken(thread);
}

static bool is_blocking(const struct thread *thread, int fd)
{
    AUTO_FREE char *info = xasprintf("task/%d/fdinfo/%d", thread->tid, fd);
    AUTO_FREE char *flags = proc_field(thread->tracee->dir, info, "flags");

    return flags && !(strtol(flags, NULL, 8) & O_NONBLOCK);
}

/* No signal cuts a write to a file short, and writing on past its size limit would raise SIGXFSZ.
 * Most devices take each write as one record. A socket's error is for the program's
 * next call to report.
 *
 * The calls that copy between files, and those for several messages, have too many reasons of their
 * own to return short, so they go on only after an interruption. The former look for signals also
 * while they write to a file, and never wait for more room in a pipe. */
bool short_count_is_ours(struct thread *thread, const struct system_call *call, uint64_t done)
{
    struct transfer transfer;

    if (call_waits_for_completions(thread->tracee->arch, call->number))
        return wait_would_go_on(thread);
    if (!transfer_read(thread->tracee, call, &transfer))
        return false;
    if (transfer.kind->direction == LISTS)
        return thread_may_have_been_woken(thread);
    if (transfer.kind->direction == READS && !thread->restart.minimum.bytes)
        return true;
    /* Descriptors or another sender's credentials end the call, whereas an interrupted one returns
     * no control data from a Unix socket. */
    if (transfer_receives_message(&transfer) &&
        message_has_control_data(thread, call, transfer.data))
        return false;

    const enum data_shape shape = transfer.kind->shape;
    const bool is_spliced = shape == DATA_IN_FILE || shape == DATA_IN_PIPE;
    if (((is_spliced || shape == DATA_MESSAGES) && !thread->restart.shows_parts &&
         !thread_may_have_been_woken(thread)) ||
        !is_blocking(thread, transfer.fd))
        return false;

    const mode_t type = descriptor_status(thread, transfer.fd).type;
    if (type != S_IFSOCK && type != S_IFCHR)
        return type == (is_spliced ? S_IFREG : S_IFIFO);
    if (type == S_IFCHR && transfer_uses_endless_device(thread, &transfer))
        return true;

    AUTO_CLOSE int copy = descriptor_copy(thread, transfer.fd);
    if (type == S_IFCHR)
        return isatty(copy) && terminal_would_go_on(thread, done);
    return copy >= 0 ? socket_would_go_on(thread, &transfer, copy, done)
                     : uncopied_socket_would_go_on(thread, &transfer);
}
