/* Splits a stream into Varlink messages, which are JSON objects that each end with a NUL. It also
 * converts our errors to and from Varlink's. */
#pragma once

#include "base/socket.h"
#include "base/text.h"
#include "proto/json.h"

#define VARLINK_INTERFACE "io.debugd"
#define SYSTEM_SOCKET "/run/debugd/io.debugd"

enum {
    VARLINK_MESSAGE_MAX = 4 << 20,
    VARLINK_DEPTH_MAX = 16,
    VARLINK_VALUES_MAX = 1 << 17,
    MEMORY_TRANSFER_MAX = 1 << 20,
};

/* The descriptor on which a private daemon finds its client. */
enum { PRIVATE_DAEMON_FD = 3 };

struct varlink_reader {
    UT_string bytes;
    size_t taken, searched;
    struct fd_list fds; /* the descriptors that came with the bytes */
};

void varlink_reader_init(struct varlink_reader *reader);
void varlink_reader_done(struct varlink_reader *reader);

/* Calls recvmsg once, and returns its result. */
ssize_t varlink_receive(struct varlink_reader *reader, int socket);

/* Sets `*message` to the next complete message, which the caller then owns, or to NULL if there is
 * none yet. After an error the stream cannot be read any further. */
MUST_USE struct error *varlink_next(struct varlink_reader *reader, json_t **message);

/* Whether a part of a message has arrived. */
bool varlink_is_midway(const struct varlink_reader *reader);

/* Returns the bytes to send, including their NUL. The caller frees them. */
NEVER_NULL char *varlink_encode(const json_t *message, size_t *size);

json_t *varlink_error_reply(const struct error *error);
/* Returns the error that a reply holds, or NULL if it holds none. */
MUST_USE struct error *varlink_error_of(json_t *reply);
