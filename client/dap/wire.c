/* Splits the editor's input into DAP messages, and writes messages with their header. */
#include "client/dap/wire.h"

#include <strings.h>

#include "base/text.h"

#define LENGTH_FIELD "Content-Length:"
#define HEADER_END "\r\n\r\n"

void wire_init(struct wire *wire)
{
    *wire = (struct wire){0};
    utstring_init(&wire->bytes);
}

void wire_done(struct wire *wire)
{
    utstring_done(&wire->bytes);
}

void wire_add(struct wire *wire, const char *bytes, size_t size)
{
    UT_string *held = &wire->bytes;

    if (wire->start) {
        memmove(held->d, held->d + wire->start, held->i - wire->start);
        held->i -= TAKE_AS(wire->start, 0);
    }
    text_append_bytes(held, bytes, size);
}

static bool parse_length(const char *header, size_t size, uint64_t *length)
{
    AUTO_FREE char *text = xstrndup(header, size);
    const char *field = strcasestr(text, LENGTH_FIELD);
    char *end;

    if (!field)
        return false;
    field += strlen(LENGTH_FIELD);
    field += strspn(field, " \t");
    *length = strtoull(field, &end, 10);
    return *field >= '0' && *field <= '9' && strchr(" \t\r", *end);
}

struct error *wire_take(struct wire *wire, json_t **message)
{
    const size_t skipped = MIN(wire->to_skip, utstring_len(&wire->bytes) - wire->start);
    uint64_t length;
    json_error_t problem;

    *message = NULL;
    wire->to_skip -= skipped;
    wire->start += skipped;
    const char *header = utstring_body(&wire->bytes) + wire->start;
    const size_t available = utstring_len(&wire->bytes) - wire->start;
    const char *end =
        memmem(header, MIN(available, WIRE_HEADER_MAX), HEADER_END, strlen(HEADER_END));
    if (!end && available < WIRE_HEADER_MAX)
        return NULL;
    if (!end) {
        wire->start += WIRE_HEADER_MAX / 2; /* a valid header may start in the second half */
        return error_new(ERROR_INVALID, "a header can be at most %d bytes long", WIRE_HEADER_MAX);
    }

    const size_t header_size = end - header + strlen(HEADER_END);
    const bool has_length = parse_length(header, end - header, &length);
    if (has_length && length <= WIRE_MESSAGE_MAX && length > available - header_size)
        return NULL;
    wire->start += header_size;
    if (!has_length)
        return error_new(ERROR_INVALID, "a message needs a valid Content-Length header");
    wire->to_skip = length;
    if (length > WIRE_MESSAGE_MAX)
        return error_new(ERROR_INVALID, "a message can be at most %d MiB long",
                         WIRE_MESSAGE_MAX >> 20);
    *message = json_loadb(header + header_size, length, 0, &problem);
    return *message ? NULL : error_new(ERROR_INVALID, "the message is not JSON: %s", problem.text);
}

void wire_write(FILE *out, const json_t *message)
{
    AUTO_FREE char *text = json_dumps(message, JSON_COMPACT);

    if (text)
        fprintf(out, LENGTH_FIELD " %zu" HEADER_END "%s", strlen(text), text);
}
