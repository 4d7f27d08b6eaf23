/* Completes a blocking write, or another transfer, that tracing has made return short. */
#include "daemon/tracee/syscall/short_io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "arch/syscalls.h"
#include "base/clock.h"
#include "base/proc.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/syscall_memory.h"
#include "daemon/tracee/syscall/timeout.h"
#include "daemon/tracee/thread/tracee.h"

enum data_shape { DATA_FLAT, DATA_VECTOR, DATA_MESSAGE };
enum direction {
    SENDS,
    RECEIVES,
    GENERATES, /* random bytes or zeros; the kernel looks for signals after each page */
};
enum { NO_FLAGS = -1, MEMORY_DEVICES = 1 };

static const struct transfer_call {
    const char *name;
    const char *rest; /* the call that moves the rest */
    enum direction direction;
    enum data_shape shape;
    int data, flags; /* the indices of the arguments that hold them */
} transfer_calls[] = {
    {"write", "write", SENDS, DATA_FLAT, 1, NO_FLAGS},
    {"writev", "write", SENDS, DATA_VECTOR, 1, NO_FLAGS},
    {"send", "sendto", SENDS, DATA_FLAT, 1, 3},
    {"sendto", "sendto", SENDS, DATA_FLAT, 1, 3},
    {"sendmsg", "sendto", SENDS, DATA_MESSAGE, 1, 2},
    {"recv", "recvfrom", RECEIVES, DATA_FLAT, 1, 3},
    {"recvfrom", "recvfrom", RECEIVES, DATA_FLAT, 1, 3},
    {"recvmsg", "recvfrom", RECEIVES, DATA_MESSAGE, 1, 2},
    {"read", "read", GENERATES, DATA_FLAT, 1, NO_FLAGS},
    {"getrandom", "getrandom", GENERATES, DATA_FLAT, 0, 2},
};

/* One call of that table, with its arguments. */
struct transfer {
    const struct transfer_call *kind;
    uint64_t arguments[CALL_ARGUMENTS];
    int fd; /* -1 if it takes none */
    int flags;
};

static bool find_transfer(const struct tracee *tracee, const struct system_call *call,
                          struct transfer *transfer)
{
    const char *name = call_unwrap(tracee, call, transfer->arguments);

    for (size_t i = 0; i < COUNT_OF(transfer_calls); i++) {
        const struct transfer_call *kind = transfer->kind = &transfer_calls[i];

        if (strcmp(name, kind->name) != 0)
            continue;
        transfer->fd = kind->data ? (int)transfer->arguments[0] : -1;
        transfer->flags = kind->flags == NO_FLAGS ? 0 : (int)transfer->arguments[kind->flags];
        return true;
    }
    return false;
}

/* The type of the file behind a descriptor, or 0. */
static mode_t file_type(const struct thread *thread, int fd, dev_t *device)
{
    AUTO_FREE char *link = xasprintf("task/%d/fd/%d", thread->tid, fd);
    struct stat file;

    if (fstatat(thread->tracee->dir, link, &file, 0))
        return 0;
    *device = file.st_rdev;
    return file.st_mode & S_IFMT;
}

/* /dev/zero, /dev/full, /dev/random and /dev/urandom: see the kernel's devices.txt. */
static bool is_endless_device(dev_t device)
{
    return major(device) == MEMORY_DEVICES && minor(device) >= 5 && minor(device) <= 9;
}

/* A quick test of whether the call is meant to move all of its bytes. */
static bool wants_everything(const struct thread *thread, const struct transfer *transfer,
                             uint64_t done)
{
    const uint64_t message = transfer->arguments[1];
    dev_t device;

    switch (transfer->kind->direction) {
    case SENDS:
        return !(transfer->flags & MSG_DONTWAIT);
    case RECEIVES:
        /* recvfrom would drop the control data that comes with the rest. */
        return (transfer->flags & ~MSG_NOSIGNAL) == MSG_WAITALL &&
               (transfer->kind->shape != DATA_MESSAGE ||
                (!tracee_read_word(thread->tracee, message, MESSAGE_CONTROL) &&
                 !(tracee_read_word(thread->tracee, message, MESSAGE_FLAGS) & MSG_CTRUNC)));
    default:
        return done % getpagesize() == 0 && done < transfer->arguments[transfer->kind->data + 1] &&
               (transfer->fd < 0 ||
                (file_type(thread, transfer->fd, &device) == S_IFCHR && is_endless_device(device)));
    }
}

/* Works out the call that moves the next contiguous part of the data. False if nothing is left. A
 * message's control data has been sent with its first byte, so it is not needed again. */
static bool find_part(const struct thread *thread, const struct system_call *call, uint64_t done,
                      struct system_call *part)
{
    const struct tracee *tracee = thread->tracee;
    struct transfer transfer;

    if (!find_transfer(tracee, call, &transfer) || !wants_everything(thread, &transfer, done))
        return false;

    const struct transfer_call *kind = transfer.kind;
    uint64_t address = transfer.arguments[kind->data], size = transfer.arguments[kind->data + 1];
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

    *part = (struct system_call){
        syscall_number(tracee->arch, kind->rest), {transfer.arguments[0]}, .end = call->end};
    part->arguments[kind->data] = address + done;
    part->arguments[kind->data + 1] = size - done;
    if (kind->flags != NO_FLAGS)
        part->arguments[kind->data + 2] =
            transfer.flags | (kind->direction == SENDS ? MSG_NOSIGNAL : 0);
    return done < size;
}

bool short_io_may_have(const struct thread *thread, long number)
{
    const struct system_call call = {.number = number};

    return !strcmp(call_name(thread->tracee->arch, &call), "socketcall") ||
           find_transfer(thread->tracee, &call, &(struct transfer){0});
}

bool short_io_exists(const struct thread *thread, const struct system_call *call, uint64_t done)
{
    return find_part(thread, call, done, &(struct system_call){0});
}

static int socket_option(int socket, int option)
{
    int value = -1;

    getsockopt(socket, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

/* Whether MSG_WAITALL would have waited for more. Only a stream does, and even that returns short
 * for an error, urgent data, or another sender's credentials. A stream that has hung up may still
 * hold bytes. */
static bool can_receive_more(int socket)
{
    struct pollfd state = {.fd = socket};

    return socket_option(socket, SO_TYPE) == SOCK_STREAM &&
           (socket_option(socket, SO_DOMAIN) == AF_UNIX ||
            socket_option(socket, SO_PROTOCOL) == IPPROTO_TCP) &&
           socket_option(socket, SO_PASSCRED) != 1 && sockatmark(socket) != 1 &&
           poll(&state, 1, 0) >= 0 && !(state.revents & POLLERR);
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

/* Whether the call would have gone on if no signal or stop had ended it. None cuts a write to a
 * file short, and writing on past its size limit would raise SIGXFSZ. Devices other than terminals
 * take each write as one record. A socket's error is for the program's next call to report. */
static bool would_go_on(struct thread *thread, const struct transfer *transfer, uint64_t done)
{
    if (transfer->kind->direction == GENERATES)
        return true;

    AUTO_FREE char *info = xasprintf("task/%d/fdinfo/%d", thread->tid, transfer->fd);
    AUTO_FREE char *flags = proc_field(thread->tracee->dir, info, "flags");
    if (!flags || (strtol(flags, NULL, 8) & O_NONBLOCK))
        return false;

    const mode_t type = file_type(thread, transfer->fd, &(dev_t){0});
    if (type != S_IFSOCK && type != S_IFCHR)
        return type == S_IFIFO;

    AUTO_CLOSE int copy = tracee_copy_descriptor(thread->tracee, transfer->fd);
    if (type == S_IFCHR)
        return isatty(copy);
    if (transfer->kind->direction == RECEIVES)
        return can_receive_more(copy) &&
               !has_timed_out(thread, socket_timeout(copy, SO_RCVTIMEO), done);
    return copy >= 0 && !poll(&(struct pollfd){.fd = copy}, 1, 0) &&
           !has_timed_out(thread, socket_timeout(copy, SO_SNDTIMEO), done);
}

void short_io_begin(struct thread *thread, const struct system_call *call, uint64_t done)
{
    struct transfer transfer;

    if (thread->tracee->detaches_at_once || !find_transfer(thread->tracee, call, &transfer) ||
        !would_go_on(thread, &transfer, done))
        return;
    thread->restart.phase = RESTART_REST_DUE;
    thread->restart.call = *call;
    thread->restart.count = done;
}

void short_io_load(struct thread *thread)
{
    struct restart *restart = &thread->restart;
    struct system_call part;

    if (restart->phase != RESTART_REST_DUE)
        return;
    if (thread_has_bytes_left(thread) && find_part(thread, &restart->call, restart->count, &part)) {
        thread_repeat_call(thread, &part);
        restart->phase = RESTART_REST_LOADED;
    } else {
        restart->phase = RESTART_NONE;
    }
}

static void show_own_call(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    const struct register_flag *failure = &arch->calls->failure;
    struct registers registers = *thread_registers(thread);

    call_load(arch, &thread->restart.call, &registers);
    registers.value[arch->pc] = thread->restart.call.end;
    /* Otherwise a later stop would pair our call's number with the program's arguments. */
    if (arch->calls->entered_number != REGISTER_NONE)
        registers.value[arch->calls->entered_number] = thread->restart.call.number;
    /* This clears the failure flag, which on Alpha is a whole register. */
    if (failure->mask)
        registers.value[failure->index] &= calls_hide_number(arch) ? 0 : ~(uint64_t)failure->mask;
    registers.value[arch->result] = thread->restart.count;
    thread_put_registers(thread, &registers);
}

void short_io_unload(struct thread *thread)
{
    if (thread->restart.phase != RESTART_REST_LOADED || thread->status == CALL_SIGNAL)
        return;
    show_own_call(thread);
    thread->restart.phase = RESTART_REST_DUE;
}

void short_io_add_part(struct thread *thread)
{
    struct restart *restart = &thread->restart;
    const int64_t result = thread_call_result(thread);
    const bool may_go_on = result > 0 || result == -EINTR || is_restart_error(-result);

    restart->phase = RESTART_NONE;
    /* A debugger has changed the pc. */
    if (thread_pc(thread) != restart->call.end)
        return;
    restart->last_part = MAX(result, 0);
    restart->count += restart->last_part;
    show_own_call(thread);
    restart->shows_parts = true;
    if (may_go_on && short_io_exists(thread, &restart->call, restart->count))
        short_io_begin(thread, &restart->call, restart->count);
    else if (result == -EAGAIN)
        restart->count_at_timeout = restart->count;
}

void short_io_show(struct thread *thread)
{
    if (thread->restart.shows_parts)
        show_own_call(thread);
}

int64_t short_io_own_result(const struct thread *thread, int64_t shown)
{
    return thread->restart.shows_parts ? (int64_t)thread->restart.last_part : shown;
}
