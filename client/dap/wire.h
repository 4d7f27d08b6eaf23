/* The framing of DAP messages: a Content-Length header, an empty line, and JSON. The caller reads
 * the bytes, and passes them to wire_add. */
#pragma once

#include <utstring.h>

#include "proto/json.h"

enum { WIRE_HEADER_MAX = 4096, WIRE_MESSAGE_MAX = 16 << 20 };

struct wire {
    UT_string bytes;
    size_t start;     /* the offset of the first byte that is not yet parsed */
    uint64_t to_skip; /* bytes still to discard, of a message that is too large */
};

void wire_init(struct wire *wire);
void wire_done(struct wire *wire);
void wire_add(struct wire *wire, const char *bytes, size_t size);

/* Sets `*message` to the next complete message, which the caller owns, or to NULL. After an error,
 * the next call goes on with the bytes that follow. */
MUST_USE struct error *wire_take(struct wire *wire, json_t **message);

void wire_write(FILE *out, const json_t *message);
