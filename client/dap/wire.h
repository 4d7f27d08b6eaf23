/* The protocol's framing: a Content-Length header, an empty line, and JSON. It does no input. */
#pragma once

#include <utstring.h>

#include "proto/json.h"

enum { WIRE_HEADER_MAX = 4096, WIRE_MESSAGE_MAX = 16 << 20 };

struct wire {
    UT_string bytes;
    size_t start;     /* of what has not been taken */
    uint64_t to_skip; /* the rest of a message that is too large */
};

void wire_init(struct wire *wire);
void wire_done(struct wire *wire);
void wire_add(struct wire *wire, const char *bytes, size_t size);

/* Sets `*message` to the next whole one, or to NULL. After an error it goes on with what follows.
 */
MUST_USE struct error *wire_take(struct wire *wire, json_t **message);

void wire_write(FILE *out, const json_t *message);
