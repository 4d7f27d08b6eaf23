/* Knows the system calls that block until they have moved all of their data, or a minimum. */
#include "daemon/tracee/syscall/transfer_call.h"

#include <limits.h>
#include <sys/sysmacros.h>

#include "daemon/tracee/syscall/completion_wait.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/thread/descriptor.h"

static const struct transfer_call transfer_calls[] = {
    {"write", "write", SENDS, DATA_FLAT, 0, 1, 2, NO_ARGUMENT},
    {"writev", "write", SENDS, DATA_VECTOR, 0, 1, 2, NO_ARGUMENT},
    {"pwritev2", "write", SENDS, DATA_VECTOR, 0, 1, 2, 5},
    {"send", "sendto", SENDS, DATA_FLAT, 0, 1, 2, 3},
    {"sendto", "sendto", SENDS, DATA_FLAT, 0, 1, 2, 3},
    {"sendmsg", "sendto", SENDS, DATA_MESSAGE, 0, 1, NO_ARGUMENT, 2},
    {"sendmmsg", "sendmmsg", SENDS, DATA_MESSAGES, 0, 1, 2, 3},
    {"sendfile", "sendfile", SENDS, DATA_IN_FILE, 0, 1, 3, NO_ARGUMENT},
    {"sendfile64", "sendfile64", SENDS, DATA_IN_FILE, 0, 1, 3, NO_ARGUMENT},
    {"copy_file_range", "copy_file_range", SENDS, DATA_IN_FILE, 2, 0, 4, NO_ARGUMENT},
    {"splice", "splice", SENDS, DATA_IN_PIPE, 2, 0, 4, NO_ARGUMENT},
    {"recv", "recvfrom", RECEIVES, DATA_FLAT, 0, 1, 2, 3},
    {"recvfrom", "recvfrom", RECEIVES, DATA_FLAT, 0, 1, 2, 3},
    {"recvmsg", "recvfrom", RECEIVES, DATA_MESSAGE, 0, 1, NO_ARGUMENT, 2},
    {"recvmmsg", "recvmmsg", RECEIVES, DATA_MESSAGES, 0, 1, 2, 3},
    {"recvmmsg_time64", "recvmmsg_time64", RECEIVES, DATA_MESSAGES, 0, 1, 2, 3},
    {"read", "read", READS, DATA_FLAT, 0, 1, 2, NO_ARGUMENT},
    {"readv", "read", READS, DATA_VECTOR, 0, 1, 2, NO_ARGUMENT},
    {"pread64", "read", READS, DATA_FLAT, 0, 1, 2, NO_ARGUMENT},
    {"preadv", "read", READS, DATA_VECTOR, 0, 1, 2, NO_ARGUMENT},
    {"preadv2", "read", READS, DATA_VECTOR, 0, 1, 2, 5},
    {"getrandom", "getrandom", READS, DATA_FLAT, NO_ARGUMENT, 0, 1, 2},
    {"getdents", "getdents", LISTS, DATA_FLAT, 0, 1, 2, NO_ARGUMENT},
    {"getdents64", "getdents64", LISTS, DATA_FLAT, 0, 1, 2, NO_ARGUMENT},
};

/* The kernel's MAX_RW_COUNT. */
static uint64_t most_bytes_of_a_call(void)
{
    return INT_MAX & -getpagesize();
}

bool transfer_read(const struct tracee *tracee, const struct system_call *call,
                   struct transfer *transfer)
{
    const char *name = call_unwrap(tracee, call, transfer->arguments);

    for (size_t i = 0; i < COUNT_OF(transfer_calls); i++) {
        const struct transfer_call *kind = transfer->kind = &transfer_calls[i];

        if (strcmp(name, kind->name) != 0)
            continue;
        transfer->fd = kind->fd == NO_ARGUMENT ? -1 : (int)transfer->arguments[kind->fd];
        transfer->flags = kind->flags == NO_ARGUMENT ? 0 : (int)transfer->arguments[kind->flags];
        transfer->data = transfer->arguments[kind->data];
        transfer->size = kind->size == NO_ARGUMENT ? 0 : transfer->arguments[kind->size];
        transfer->most = most_bytes_of_a_call();
        return true;
    }
    return false;
}

bool transfer_is_possible(const struct tracee *tracee, long number)
{
    const struct system_call call = {.number = number};

    return !strcmp(call_name(tracee->arch, &call), "socketcall") ||
           call_waits_for_completions(tracee->arch, number) ||
           transfer_read(tracee, &call, &(struct transfer){0});
}

/* /dev/zero, /dev/full, /dev/random and /dev/urandom: see the kernel's devices.txt. */
bool transfer_uses_endless_device(const struct thread *thread, const struct transfer *transfer)
{
    enum { MEMORY_DEVICES = 1 };
    const struct file_status file = descriptor_status(thread, transfer->fd);

    return file.type == S_IFCHR && major(file.device) == MEMORY_DEVICES &&
           minor(file.device) >= 5 && minor(file.device) <= 9;
}
