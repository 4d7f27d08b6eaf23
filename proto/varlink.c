/* Splits a stream into Varlink messages, and converts our errors to and from Varlink's. */
#include "proto/varlink.h"

enum { RECEIVE_SIZE = 64 << 10 };

static const char *const error_names[ERROR_CODE_COUNT] = {
    [ERROR_FAILED] = VARLINK_INTERFACE ".Failed",
    [ERROR_INVALID] = VARLINK_INTERFACE ".Invalid",
    [ERROR_NOT_FOUND] = VARLINK_INTERFACE ".NotFound",
    [ERROR_DENIED] = VARLINK_INTERFACE ".Denied",
    [ERROR_NO_SLOT] = VARLINK_INTERFACE ".NoSlot",
    [ERROR_UNSUPPORTED] = VARLINK_INTERFACE ".Unsupported",
    [ERROR_UNAVAILABLE] = VARLINK_INTERFACE ".Unavailable",
    [ERROR_GONE] = VARLINK_INTERFACE ".Gone",
    [ERROR_AGAIN] = VARLINK_INTERFACE ".Again",
};

void varlink_reader_init(struct varlink_reader *reader)
{
    *reader = (struct varlink_reader){0};
    utstring_init(&reader->bytes);
}

void varlink_reader_done(struct varlink_reader *reader)
{
    utstring_done(&reader->bytes);
    fd_list_close(&reader->fds);
}

ssize_t varlink_receive(struct varlink_reader *reader, int socket)
{
    UT_string *bytes = &reader->bytes;

    /* Descriptors that an earlier call did not use must not be taken for a later call's. */
    if (reader->taken == bytes->i)
        fd_list_close(&reader->fds);
    if (reader->taken) {
        bytes->i -= reader->taken;
        reader->searched -= reader->taken;
        memmove(bytes->d, bytes->d + reader->taken, bytes->i);
        reader->taken = 0;
    }
    utstring_reserve(bytes, RECEIVE_SIZE);
    const ssize_t got = socket_receive(socket, bytes->d + bytes->i, RECEIVE_SIZE, &reader->fds);
    bytes->i += MAX(got, 0);
    return got;
}

/* Limits a message's size in values before it is parsed, since jansson needs some hundred bytes for
 * each. */
static struct error *check_shape(const char *text)
{
    long depth = 0, values = 0;

    while (*(text += strcspn(text, "\"{}[],"))) {
        const char mark = *text++;

        if (mark == '"') {
            while (*(text += strcspn(text, "\"\\")) == '\\' && text[1])
                text += 2;
            text += *text != '\0';
            continue;
        }
        depth += (mark == '{' || mark == '[') - (mark == '}' || mark == ']');
        values += mark != '}' && mark != ']';
        if (depth > VARLINK_DEPTH_MAX || values > VARLINK_VALUES_MAX)
            return error_new(ERROR_INVALID, "a message has at most %d values, nested %d deep",
                             VARLINK_VALUES_MAX, VARLINK_DEPTH_MAX);
    }
    return NULL;
}

struct error *varlink_next(struct varlink_reader *reader, json_t **message)
{
    const UT_string *bytes = &reader->bytes;
    const char *start = bytes->d + reader->taken;
    const char *end = memchr(bytes->d + reader->searched, '\0', bytes->i - reader->searched);
    json_error_t complaint;

    *message = NULL;
    reader->searched = end ? (size_t)(end + 1 - bytes->d) : bytes->i;
    if (reader->searched - reader->taken > VARLINK_MESSAGE_MAX)
        return error_new(ERROR_INVALID, "a message has at most %d bytes", VARLINK_MESSAGE_MAX);
    if (!end)
        return NULL;
    reader->taken = reader->searched;
    TRY(check_shape(start));
    *message = json_loadb(start, end - start, 0, &complaint);
    return *message ? NULL : error_new(ERROR_INVALID, "a message is not JSON: %s", complaint.text);
}

bool varlink_is_midway(const struct varlink_reader *reader)
{
    return reader->searched > reader->taken;
}

char *varlink_encode(const json_t *message, size_t *size)
{
    char *text = json_dumps(message, JSON_COMPACT);

    if (!text)
        abort();
    *size = strlen(text) + 1;
    return text;
}

json_t *varlink_error_reply(const struct error *error)
{
    return json_pack("{sss{so}}", "error", error_names[error->code], "parameters", "message",
                     json_text(error->message));
}

struct error *varlink_error_of(json_t *reply)
{
    const char *name = NULL, *message = NULL;
    enum error_code code = ERROR_FAILED;

    TRY(json_take(reply, "{s?ss?{s?s}}", "error", &name, "parameters", "message", &message));
    if (!name)
        return NULL;
    for (unsigned i = 0; i < ERROR_CODE_COUNT; i++)
        if (!strcmp(name, error_names[i]))
            code = i;
    return error_new(code, "%s", message ? message : name);
}
