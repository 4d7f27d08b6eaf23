/* Knows the system calls that block until they have moved all of their data, or a minimum. */
#pragma once

#include <sys/socket.h>

#include "daemon/tracee/thread/tracee.h"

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
    READS, /* from any kind of file, or random bytes */
    LISTS, /* a directory; the kernel looks for signals after each entry */
};
enum { NO_ARGUMENT = -1 };

struct transfer_call {
    const char *name;
    const char *rest; /* the call that moves the rest */
    enum direction direction;
    enum data_shape shape;
    int fd, data, size, flags; /* the indices of the arguments that hold them */
};

/* One such call, with its arguments. */
struct transfer {
    const struct transfer_call *kind;
    uint64_t arguments[CALL_ARGUMENTS];
    int fd; /* -1 if it takes none */
    int flags;
    uint64_t data, size;
    uint64_t most; /* it stops after this many bytes */
};

/* Whether a call with this number may be a transfer, or a wait of completion_wait.h. */
bool transfer_is_possible(const struct tracee *tracee, long number);
/* False if the call is no transfer. */
bool transfer_read(const struct tracee *tracee, const struct system_call *call,
                   struct transfer *transfer);
/* Whether its file is /dev/zero, /dev/urandom or the like. While the kernel makes or takes their
 * bytes, it looks for signals after each page. */
bool transfer_uses_endless_device(const struct thread *thread, const struct transfer *transfer);

/* The flags that decide how much it waits for. */
static inline int transfer_flags(const struct transfer *transfer)
{
    return transfer->flags & ~(MSG_NOSIGNAL | MSG_CMSG_CLOEXEC);
}

static inline bool transfer_peeks(const struct transfer *transfer)
{
    return transfer->kind->direction == RECEIVES && transfer->kind->shape == DATA_FLAT &&
           (transfer->flags & MSG_PEEK);
}

static inline bool transfer_may_have_room(const struct transfer *transfer, uint64_t done)
{
    return transfer->kind->shape != DATA_FLAT || done < transfer->size;
}

static inline bool transfer_receives_message(const struct transfer *transfer)
{
    return transfer->kind->shape == DATA_MESSAGE && transfer->kind->direction == RECEIVES;
}

/* Whether its data is one run of bytes, from or to the program's memory. */
static inline bool transfer_moves_memory(const struct transfer *transfer)
{
    return transfer->kind->shape <= DATA_MESSAGE;
}
