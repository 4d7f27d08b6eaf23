/* Knows the system calls that block until they have moved all of their data. */
#include "daemon/tracee/syscall/transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "arch/syscalls.h"
#include "base/clock.h"
#include "base/proc.h"
#include "base/socket.h"
#include "daemon/tracee/syscall/completion_wait.h"
#include "daemon/tracee/syscall/received_message.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/syscall_memory.h"
#include "daemon/tracee/syscall/terminal_read.h"
#include "daemon/tracee/syscall/timeout.h"

enum data_shape {
    DATA_FLAT,
    DATA_VECTOR,
    DATA_MESSAGE,
    DATA_MESSAGES,
    DATA_IN_FILE, /* the kernel keeps the position */
    DATA_IN_PIPE,
};
enum direction {
    SENDS,
    RECEIVES,
    GENERATES, /* random bytes or zeros; the kernel looks for signals after each page */
};
enum { NONE = -1, MEMORY_DEVICES = 1 };

static const struct transfer_call {
    const char *name;
    const char *rest; /* the call that moves the rest */
    enum direction direction;
    enum data_shape shape;
    int fd, data, size, flags; /* the indices of the arguments that hold them */
} transfer_calls[] = {
    {"write", "write", SENDS, DATA_FLAT, 0, 1, 2, NONE},
    {"writev", "write", SENDS, DATA_VECTOR, 0, 1, 2, NONE},
    {"send", "sendto", SENDS, DATA_FLAT, 0, 1, 2, 3},
    {"sendto", "sendto", SENDS, DATA_FLAT, 0, 1, 2, 3},
    {"sendmsg", "sendto", SENDS, DATA_MESSAGE, 0, 1, NONE, 2},
    {"sendmmsg", "sendmmsg", SENDS, DATA_MESSAGES, 0, 1, 2, 3},
    {"sendfile", "sendfile", SENDS, DATA_IN_FILE, 0, 1, 3, NONE},
    {"sendfile64", "sendfile64", SENDS, DATA_IN_FILE, 0, 1, 3, NONE},
    {"splice", "splice", SENDS, DATA_IN_PIPE, 2, 0, 4, NONE},
    {"recv", "recvfrom", RECEIVES, DATA_FLAT, 0, 1, 2, 3},
    {"recvfrom", "recvfrom", RECEIVES, DATA_FLAT, 0, 1, 2, 3},
    {"recvmsg", "recvfrom", RECEIVES, DATA_MESSAGE, 0, 1, NONE, 2},
    {"recvmmsg", "recvmmsg", RECEIVES, DATA_MESSAGES, 0, 1, 2, 3},
    {"recvmmsg_time64", "recvmmsg_time64", RECEIVES, DATA_MESSAGES, 0, 1, 2, 3},
    {"read", "read", GENERATES, DATA_FLAT, 0, 1, 2, NONE},
    {"getrandom", "getrandom", GENERATES, DATA_FLAT, NONE, 0, 1, 2},
};

/* One call of that table, with its arguments. */
struct transfer {
    const struct transfer_call *kind;
    uint64_t arguments[CALL_ARGUMENTS];
    int fd; /* -1 if it takes none */
    int flags;
    uint64_t data, size;
};

static bool find_transfer(const struct tracee *tracee, const struct system_call *call,
                          struct transfer *transfer)
{
    const char *name = call_unwrap(tracee, call, transfer->arguments);

    for (size_t i = 0; i < COUNT_OF(transfer_calls); i++) {
        const struct transfer_call *kind = transfer->kind = &transfer_calls[i];

        if (strcmp(name, kind->name) != 0)
            continue;
        transfer->fd = kind->fd == NONE ? -1 : (int)transfer->arguments[kind->fd];
        transfer->flags = kind->flags == NONE ? 0 : (int)transfer->arguments[kind->flags];
        transfer->data = transfer->arguments[kind->data];
        transfer->size = kind->size == NONE ? 0 : transfer->arguments[kind->size];
        return true;
    }
    return false;
}

bool transfer_is_possible(const struct tracee *tracee, long number)
{
    const struct system_call call = {.number = number};

    return !strcmp(call_name(tracee->arch, &call), "socketcall") ||
           call_waits_for_completions(tracee->arch, number) ||
           find_transfer(tracee, &call, &(struct transfer){0});
}

/* /dev/zero, /dev/full, /dev/random and /dev/urandom: see the kernel's devices.txt. */
static bool is_endless_device(dev_t device)
{
    return major(device) == MEMORY_DEVICES && minor(device) >= 5 && minor(device) <= 9;
}

/* The kernel's MAX_RW_COUNT. */
static uint64_t most_bytes_of_a_call(void)
{
    return INT_MAX & -getpagesize();
}

/* A quick test of whether the call is meant to move all of its data. */
static bool wants_everything(const struct thread *thread, const struct transfer *transfer,
                             uint64_t done)
{
    const enum data_shape shape = transfer->kind->shape;
    dev_t device;

    switch (transfer->kind->direction) {
    case SENDS:
        return !(transfer->flags & MSG_DONTWAIT);
    case RECEIVES:
        if (shape == DATA_MESSAGES)
            return !(transfer->flags & (MSG_DONTWAIT | MSG_WAITFORONE | MSG_ERRQUEUE));
        return (transfer->flags & ~(MSG_NOSIGNAL | MSG_CMSG_CLOEXEC)) == MSG_WAITALL;
    default:
        return done % getpagesize() == 0 && done < transfer->size &&
               (transfer->fd < 0 || (thread_file_type(thread, transfer->fd, &device) == S_IFCHR &&
                                     is_endless_device(device)));
    }
}

/* The part is the next contiguous piece of memory. A message's control data has been sent with its
 * first byte, so it is not needed again. */
static bool find_piece(const struct tracee *tracee, const struct transfer *transfer, uint64_t done,
                       struct system_call *part)
{
    const struct transfer_call *kind = transfer->kind;
    const uint64_t most = most_bytes_of_a_call() - MIN(done, most_bytes_of_a_call());
    uint64_t address = transfer->data, size = transfer->size;

    if (kind->shape != DATA_FLAT) {
        const bool is_message = kind->shape == DATA_MESSAGE;
        const uint64_t vector =
            is_message ? tracee_read_word(tracee, address, MESSAGE_VECTOR) : address;
        const uint64_t count =
            is_message ? tracee_read_word(tracee, address, MESSAGE_VECTOR_SIZE) : size;

        size = 0;
        for (size_t i = 0; i < MIN(count, IOV_MAX) && done >= size; i++) {
            done -= size;
            address = tracee_read_word(tracee, vector, 2 * i);
            size = tracee_read_word(tracee, vector, 2 * i + 1);
        }
    }

    part->number = syscall_number(tracee->arch, kind->rest);
    part->arguments[0] = transfer->fd;
    part->arguments[kind->data] = address + done;
    part->arguments[kind->data + 1] = MIN(size - done, most);
    if (kind->flags != NONE)
        part->arguments[kind->data + 2] =
            transfer->flags | (kind->direction == SENDS ? MSG_NOSIGNAL : 0);
    return done < size && most;
}

static uint32_t read_message_length(const struct tracee *tracee, uint64_t address)
{
    const struct memory memory = breakpoints_memory(tracee->breakpoints);
    uint32_t length;

    return memory_read(&memory, address, &length, sizeof length) ? length : UINT32_MAX;
}

/* On a stream, sendmmsg counts a message of which it has sent only some bytes. */
static bool find_rest_of_message(const struct tracee *tracee, const struct transfer *transfer,
                                 uint64_t message, struct transfer_part *part)
{
    static const struct transfer_call kind = {.rest = "sendto", SENDS, DATA_MESSAGE, .data = 1};
    const struct transfer one = {&kind, .fd = transfer->fd, transfer->flags, message};
    const uint64_t length = message + MESSAGE_WORDS * tracee->arch->word_size;

    if (!find_piece(tracee, &one, read_message_length(tracee, length), &part->call))
        return false;
    part->message_length = length;
    return true;
}

/* The part is the same call, for less data. */
static bool find_remainder(const struct tracee *tracee, const struct transfer *transfer,
                           uint64_t done, uint64_t most, struct system_call *part)
{
    const uint64_t size = MIN(transfer->size, most);

    part->number = syscall_number(tracee->arch, transfer->kind->rest);
    memcpy(part->arguments, transfer->arguments, sizeof part->arguments);
    part->arguments[transfer->kind->size] = size - done;
    return done < size;
}

static bool find_messages(const struct tracee *tracee, const struct transfer *transfer,
                          uint64_t done, struct transfer_part *part)
{
    const uint64_t stride = COUNTED_MESSAGE_WORDS * tracee->arch->word_size;
    const uint64_t next = transfer->data + done * stride;
    const bool sends = transfer->kind->direction == SENDS;

    if (sends && find_rest_of_message(tracee, transfer, next - stride, part))
        return true;
    if (!find_remainder(tracee, transfer, done, sends ? IOV_MAX : UINT_MAX, &part->call))
        return false;
    part->call.arguments[transfer->kind->data] = next;
    return true;
}

static bool is_received_message(const struct transfer *transfer)
{
    return transfer->kind->shape == DATA_MESSAGE && transfer->kind->direction == RECEIVES;
}

/* Whether we or a signal have woken the thread. */
static bool was_woken(const struct thread *thread)
{
    const uint64_t unblocked = ~thread_signal_mask(thread);

    return thread->was_interrupted ||
           thread_find_queued(thread, QUEUE_OF_THREAD, unblocked, NULL, NULL) ||
           thread_find_queued(thread, QUEUE_OF_PROCESS, unblocked, NULL, NULL);
}

/* If a read of a terminal has returned before it had VMIN bytes, this limits it to those. Most
 * short reads are of other files, so only one that has been woken is looked at. */
static bool limit_to_terminals_minimum(const struct thread *thread, struct transfer *transfer,
                                       uint64_t done)
{
    if (strcmp(transfer->kind->name, "read") != 0 ||
        done >= MIN(transfer->size, TERMINAL_BYTES_MAX) ||
        (thread->restart.phase < RESTART_REST_DUE && !was_woken(thread)))
        return false;

    const uint64_t minimum = terminal_wait_of(thread, transfer->fd).bytes;
    transfer->size = MIN(transfer->size, minimum ?: UINT64_MAX);
    return done < minimum;
}

bool transfer_find_part(const struct thread *thread, const struct system_call *call, uint64_t done,
                        struct transfer_part *part)
{
    const struct tracee *tracee = thread->tracee;
    struct transfer transfer;

    *part = (struct transfer_part){.call.end = call->end};
    if (call_waits_for_completions(tracee->arch, call->number))
        return completion_wait_find_rest(tracee->arch, call, done, &part->call);
    if (!find_transfer(tracee, call, &transfer) ||
        !(wants_everything(thread, &transfer, done) ||
          limit_to_terminals_minimum(thread, &transfer, done)))
        return false;
    switch (transfer.kind->shape) {
    case DATA_MESSAGES:
        return find_messages(tracee, &transfer, done, part);
    case DATA_IN_PIPE:
        /* Once splice has moved something, it does not wait for the pipe to fill again. */
        transfer.arguments[transfer.kind->size + 1] |= SPLICE_F_NONBLOCK;
        return find_remainder(tracee, &transfer, done, most_bytes_of_a_call(), &part->call);
    case DATA_IN_FILE:
        return find_remainder(tracee, &transfer, done, most_bytes_of_a_call(), &part->call);
    default:
        if (!find_piece(tracee, &transfer, done, &part->call))
            return false;
        if (is_received_message(&transfer) && message_knows_control(thread, transfer.data))
            part->header = transfer.data;
        else
            part->lacks_control = is_received_message(&transfer);
        return true;
    }
}

/* A descriptor that came with the part would be lost. So the part takes only bytes that are known
 * to have none, or else waits for some without taking them. False once a descriptor is queued. */
static bool avoid_descriptors(const struct thread *thread, struct system_call *part)
{
    const int fd = (int)part->arguments[0];
    AUTO_CLOSE int socket = tracee_copy_descriptor(thread->tracee, fd);
    AUTO_FREE char *info = xasprintf("task/%d/fdinfo/%d", thread->tid, fd);
    int queued;

    if (socket_option(socket, SO_DOMAIN) != AF_UNIX)
        return true;
    if (ioctl(socket, FIONREAD, &queued) || proc_number(thread->tracee->dir, info, "scm_fds", 1))
        return false;
    part->arguments[2] = MIN(part->arguments[2], (uint64_t)MAX(queued, 1));
    part->arguments[3] = queued ? part->arguments[3] : MSG_PEEK;
    return true;
}

bool transfer_prepare_part(struct thread *thread, struct transfer_part *part, uint64_t done)
{
    struct system_call *call = &part->call;

    if (!part->header)
        return !part->lacks_control || avoid_descriptors(thread, call);
    *call = (struct system_call){
        syscall_number(thread->tracee->arch, "recvmsg"),
        {call->arguments[0], message_write_rest(thread, part->header, done), call->arguments[3]},
        .end = call->end};
    return call->arguments[1];
}

uint64_t transfer_add_part(struct thread *thread, const struct transfer_part *part, uint64_t done,
                           uint64_t result)
{
    const struct tracee *tracee = thread->tracee;

    if (part->lacks_control && thread->call.arguments[3] == MSG_PEEK)
        return done;
    if (part->header && result)
        message_take_results(thread, part->header);
    if (!part->message_length)
        return done + result;

    const uint32_t length = read_message_length(tracee, part->message_length) + result;
    breakpoints_write(tracee->breakpoints, part->message_length, (const uint8_t *)&length,
                      sizeof length);
    return done;
}

/* Whether the socket's own timeout explains the short count. The answer is remembered, because
 * further stops on the way out of the call do not show when it began. */
static bool has_timed_out(struct thread *thread, uint64_t timeout, uint64_t done)
{
    struct restart *restart = &thread->restart;

    if (timeout && thread_is_leaving_call(thread) && thread->call.number >= 0 &&
        clock_now() - restart->began >= timeout)
        restart->count_at_timeout = done;
    return timeout && restart->count_at_timeout == done;
}

/* Credentials need the program's control buffer. A call that has none does not show whether a
 * change of sender has ended it. */
static bool unix_socket_has_more(const struct thread *thread, const struct transfer *transfer,
                                 int socket)
{
    return socket_option(socket, SO_PASSCRED) != 1 ||
           (is_received_message(transfer) ? message_knows_control(thread, transfer->data)
                                          : was_woken(thread));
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

    if (transfer->kind->direction == SENDS)
        return !poll(&(struct pollfd){.fd = socket}, 1, 0) &&
               !has_timed_out(thread, socket_timeout(socket, SO_SNDTIMEO), done);
    if (has_timed_out(thread, socket_timeout(socket, SO_RCVTIMEO), done))
        return false;
    if (shape == DATA_MESSAGES)
        return (!restart->shows_parts || !restart->last_part || was_woken(thread)) &&
               has_time_left(thread->tracee, transfer);
    return can_receive_more(thread, transfer, socket);
}

/* An idle server waits like this for ever, so we do not stay attached for it. */
static bool wait_would_go_on(const struct thread *thread)
{
    const uint64_t deadline = thread->restart.deadline;

    return !thread->tracee->is_detaching && (!deadline || clock_now() < deadline) &&
           was_woken(thread);
}

static bool is_blocking(const struct thread *thread, int fd)
{
    AUTO_FREE char *info = xasprintf("task/%d/fdinfo/%d", thread->tid, fd);
    AUTO_FREE char *flags = proc_field(thread->tracee->dir, info, "flags");

    return flags && !(strtol(flags, NULL, 8) & O_NONBLOCK);
}

/* No signal cuts a write to a file short, and writing on past its size limit would raise SIGXFSZ.
 * Devices other than terminals take each write as one record. A socket's error is for the program's
 * next call to report.
 *
 * sendfile, splice and the calls for several messages have too many reasons of their own to return
 * short, so they go on only after an interruption. The first two look for signals also while they
 * write to a file, and never wait for more room in a pipe. */
bool transfer_would_go_on(struct thread *thread, const struct system_call *call, uint64_t done)
{
    struct transfer transfer;

    if (call_waits_for_completions(thread->tracee->arch, call->number))
        return wait_would_go_on(thread);
    if (!find_transfer(thread->tracee, call, &transfer))
        return false;
    if (transfer.kind->direction == GENERATES)
        return true;
    /* Descriptors or another sender's credentials end the call, whereas an interrupted one returns
     * no control data from a Unix socket. */
    if (is_received_message(&transfer) && message_has_control_data(thread, call, transfer.data))
        return false;

    const enum data_shape shape = transfer.kind->shape;
    const bool is_spliced = shape == DATA_IN_FILE || shape == DATA_IN_PIPE;
    if (((is_spliced || shape == DATA_MESSAGES) && !thread->restart.shows_parts &&
         !was_woken(thread)) ||
        !is_blocking(thread, transfer.fd))
        return false;

    const mode_t type = thread_file_type(thread, transfer.fd, &(dev_t){0});
    if (type != S_IFSOCK && type != S_IFCHR)
        return type == (is_spliced ? S_IFREG : S_IFIFO);

    AUTO_CLOSE int copy = tracee_copy_descriptor(thread->tracee, transfer.fd);
    return copy >= 0 &&
           (type == S_IFCHR ? isatty(copy) : socket_would_go_on(thread, &transfer, copy, done));
}
