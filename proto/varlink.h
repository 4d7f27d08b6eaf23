/* Varlink's framing (JSON objects, each ended by a NUL) and our errors in its terms. */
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

/* Where a private daemon finds its client. */
enum { PRIVATE_DAEMON_FD = 3 };

struct varlink_reader {
    UT_string bytes;
    size_t taken, searched;
    struct fd_list fds; /* that came with the bytes */
};

void varlink_reader_init(struct varlink_reader *reader);
void varlink_reader_done(struct varlink_reader *reader);

/* One recvmsg; the result is its result. */
ssize_t varlink_receive(struct varlink_reader *reader, int socket);

/* Sets `*message` to the next whole one, or to NULL. After an error the stream is useless. */
MUST_USE struct error *varlink_next(struct varlink_reader *reader, json_t **message);

/* Whether bytes have come that are not yet a whole message. */
bool varlink_is_midway(const struct varlink_reader *reader);

/* The bytes to send, with their NUL. */
NEVER_NULL char *varlink_encode(const json_t *message, size_t *size);

json_t *varlink_error_reply(const struct error *error);
/* NULL if the reply is no error. */
MUST_USE struct error *varlink_error_of(json_t *reply);
