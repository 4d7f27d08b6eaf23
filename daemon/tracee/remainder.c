/* The rest of a blocking write, or of a recv with MSG_WAITALL, that tracing has cut short. */
#include "daemon/tracee/remainder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "arch/syscalls.h"
#include "base/proc.h"
#include "daemon/tracee/call.h"
#include "daemon/tracee/deadline.h"
#include "daemon/tracee/tracee.h"

enum data_shape { DATA_FLAT, DATA_VECTOR, DATA_MESSAGE };
enum { NO_FLAGS = -1, MESSAGE_VECTOR = 2, MESSAGE_VECTOR_SIZE = 3 };

static const struct transfer_call {
    const char *name;
    enum data_shape shape;
    int flags; /* the argument that holds them */
    bool receives;
} transfer_calls[] = {
    {"write", DATA_FLAT, .flags = NO_FLAGS},
    {"writev", DATA_VECTOR, .flags = NO_FLAGS},
    {"send", DATA_FLAT, .flags = 3},
    {"sendto", DATA_FLAT, .flags = 3},
    {"sendmsg", DATA_MESSAGE, .flags = 2},
    {"recv", DATA_FLAT, .flags = 3, .receives = true},
    {"recvfrom", DATA_FLAT, .flags = 3, .receives = true},
};

static const struct transfer_call *find_transfer(const struct thread *thread, long number)
{
    const char *name = number < 0 ? NULL : thread->tracee->arch->syscall_name(number);

    for (size_t i = 0; name && i < COUNT_OF(transfer_calls); i++)
        if (!strcmp(name, transfer_calls[i].name))
            return &transfer_calls[i];
    return NULL;
}

static uint64_t load_word(const struct tracee *tracee, uint64_t base, size_t index)
{
    const struct memory memory = breakpoints_memory(tracee->breakpoints);
    const size_t word = tracee->arch->word_size;
    uint8_t bytes[sizeof(uint64_t)];

    return memory_read(&memory, base + index * word, bytes, word)
               ? bytes_load(bytes, word, tracee->arch->big_endian)
               : 0;
}

/* The call that moves the next unbroken stretch. False if nothing is left. A message's control
 * data has gone with its first byte. */
static bool find_part(const struct thread *thread, const struct system_call *call, uint64_t done,
                      struct system_call *part)
{
    const struct tracee *tracee = thread->tracee;
    const struct transfer_call *kind = find_transfer(thread, call->number);
    uint64_t address = call->arguments[1], size = call->arguments[2];

    if (!kind ||
        (kind->receives && ((int)call->arguments[kind->flags] & ~MSG_NOSIGNAL) != MSG_WAITALL))
        return false;
    if (kind->shape != DATA_FLAT) {
        const bool is_message = kind->shape == DATA_MESSAGE;
        const uint64_t vector = is_message ? load_word(tracee, address, MESSAGE_VECTOR) : address;
        const uint64_t count = is_message ? load_word(tracee, address, MESSAGE_VECTOR_SIZE) : size;

        size = 0;
        for (size_t i = 0; i < MIN(count, IOV_MAX) && done >= size; i++) {
            done -= size;
            address = load_word(tracee, vector, 2 * i);
            size = load_word(tracee, vector, 2 * i + 1);
        }
    }

    const char *name = kind->receives ? "recvfrom" : kind->flags == NO_FLAGS ? "write" : "sendto";
    *part = (struct system_call){
        syscall_number(tracee->arch, name),
        {call->arguments[0], address + done, size - done,
         kind->flags == NO_FLAGS ? 0 : call->arguments[kind->flags] | MSG_NOSIGNAL},
        .end = call->end};
    return done < size;
}

bool remainder_may_have(const struct thread *thread, long number)
{
    return find_transfer(thread, number);
}

bool remainder_exists(const struct thread *thread, const struct system_call *call, uint64_t done)
{
    return find_part(thread, call, done, &(struct system_call){0});
}

/* Other devices take a write as one record. A socket also returns short for its timeout, and for an
 * error that the next call is to hear of.
 */
static bool is_patient_stream(const struct tracee *tracee, int fd, mode_t mode)
{
    AUTO_CLOSE int copy = tracee_copy_descriptor(tracee, fd);

    if (!S_ISSOCK(mode))
        return S_ISCHR(mode) && isatty(copy);
    return copy >= 0 && !socket_timeout(copy, SO_SNDTIMEO) &&
           !poll(&(struct pollfd){.fd = copy}, 1, 0);
}

static int socket_option(int socket, int option)
{
    int value = -1;

    getsockopt(socket, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

/* Other sockets keep the bounds of messages. A stream also returns short for its timeout, an error,
 * urgent data, or another sender's credentials. One that has hung up may still have bytes. */
static bool is_patient_source(const struct tracee *tracee, int fd)
{
    AUTO_CLOSE int copy = tracee_copy_descriptor(tracee, fd);
    struct pollfd state = {.fd = copy};

    return socket_option(copy, SO_TYPE) == SOCK_STREAM &&
           (socket_option(copy, SO_DOMAIN) == AF_UNIX ||
            socket_option(copy, SO_PROTOCOL) == IPPROTO_TCP) &&
           socket_option(copy, SO_PASSCRED) != 1 && sockatmark(copy) != 1 &&
           !socket_timeout(copy, SO_RCVTIMEO) && poll(&state, 1, 0) >= 0 &&
           !(state.revents & POLLERR);
}

/* No signal cuts a write to a file short, and writing on past its size limit would raise one. */
static bool waits_for_peer(const struct thread *thread, const struct system_call *call)
{
    const struct transfer_call *kind = find_transfer(thread, call->number);
    const int dir = thread->tracee->dir, fd = (int)call->arguments[0];
    AUTO_FREE char *link = xasprintf("task/%d/fd/%d", thread->tid, fd);
    AUTO_FREE char *info = xasprintf("task/%d/fdinfo/%d", thread->tid, fd);
    AUTO_FREE char *flags = proc_field(dir, info, "flags");
    struct stat file;

    if (!kind || (kind->flags != NO_FLAGS && (call->arguments[kind->flags] & MSG_DONTWAIT)))
        return false;
    if (!flags || (strtol(flags, NULL, 8) & O_NONBLOCK))
        return false;
    if (kind->receives)
        return is_patient_source(thread->tracee, fd);
    return !fstatat(dir, link, &file, 0) &&
           (S_ISFIFO(file.st_mode) ||
            (!S_ISREG(file.st_mode) && is_patient_stream(thread->tracee, fd, file.st_mode)));
}

void remainder_begin(struct thread *thread, const struct system_call *call, uint64_t done)
{
    if (thread->tracee->leaving || !waits_for_peer(thread, call))
        return;
    thread->restart.phase = RESTART_REST_DUE;
    thread->restart.call = *call;
    thread->restart.count = done;
}

/* A debugger may have taken the thread elsewhere. */
bool remainder_is_due(struct thread *thread)
{
    const struct restart *restart = &thread->restart;

    return restart->phase == RESTART_REST_DUE && thread_pc(thread) == restart->call.end &&
           thread_apparent_result(thread) == (int64_t)restart->count;
}

void remainder_load(struct thread *thread)
{
    struct restart *restart = &thread->restart;
    struct system_call part;

    if (restart->phase != RESTART_REST_DUE)
        return;
    if (remainder_is_due(thread) && find_part(thread, &restart->call, restart->count, &part)) {
        thread_repeat_call(thread, &part);
        restart->phase = RESTART_REST_LOADED;
    } else {
        restart->phase = RESTART_NONE;
    }
}

static void show_count(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    const struct register_flag *failure = &arch->calls->failure;
    struct registers registers = *thread_registers(thread);

    call_load(arch, &thread->restart.call, &registers);
    registers.value[arch->pc] = thread->restart.call.end;
    /* A later stop would read the program's arguments as those of our call. */
    if (arch->calls->entered_number != REGISTER_NONE)
        registers.value[arch->calls->entered_number] = thread->restart.call.number;
    /* Alpha's flag is a whole register. */
    if (failure->mask)
        registers.value[failure->index] &= calls_hide_number(arch) ? 0 : ~(uint64_t)failure->mask;
    registers.value[arch->result] = thread->restart.count;
    thread_put_registers(thread, &registers);
}

void remainder_unload(struct thread *thread)
{
    if (thread->restart.phase != RESTART_REST_LOADED || thread->status == CALL_SIGNAL)
        return;
    show_count(thread);
    thread->restart.phase = RESTART_REST_DUE;
}

void remainder_add_part(struct thread *thread)
{
    struct restart *restart = &thread->restart;
    const int64_t result = thread_call_result(thread);
    const bool may_go_on = result > 0 || result == -EINTR || is_restart_error(-result);

    restart->phase = RESTART_NONE;
    /* A debugger has taken the thread elsewhere. */
    if (thread_pc(thread) != restart->call.end)
        return;
    restart->last_part = MAX(result, 0);
    restart->count += restart->last_part;
    show_count(thread);
    restart->shows_parts = true;
    if (may_go_on && remainder_exists(thread, &restart->call, restart->count))
        remainder_begin(thread, &restart->call, restart->count);
}

void remainder_show(struct thread *thread)
{
    if (thread->restart.shows_parts)
        show_count(thread);
}

int64_t remainder_own_result(const struct thread *thread, int64_t shown)
{
    return thread->restart.shows_parts ? (int64_t)thread->restart.last_part : shown;
}
