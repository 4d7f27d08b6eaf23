/* Fuzzes the Varlink reader. However the bytes are cut into pieces, the messages are the same. */
#include "proto/varlink.h"

#include <sys/socket.h>

#include "proto/condition.h"
#include "tests/fuzz/fuzz.h"

static void read_as_parameters(json_t *message)
{
    AUTO_FREE uint8_t *bytes = NULL;
    const char *text = json_string_value(json_object_get(message, "address"));
    struct condition condition;
    struct registers registers = {0};
    uint64_t word;
    size_t size;

    error_free(varlink_error_of(message));
    error_free(condition_from_json(json_object_get(message, "condition"), &condition));
    error_free(json_parse_registers(arch_host(), message, &registers));
    error_free(json_parse_word(text ?: "", &word));
    error_free(json_parse_bytes(text ?: "", &bytes, &size));
}

/* The list of messages ends with null if the reader rejected the stream. */
static json_t *read_in_pieces(const uint8_t *data, size_t size, size_t piece)
{
    struct varlink_reader reader;
    struct error *error = NULL;
    json_t *messages = json_array(), *message;
    int ends[2];

    assert(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    AUTO_CLOSE int sender = ends[0], receiver = ends[1];
    varlink_reader_init(&reader);
    for (size_t at = 0; at < size && !error; at += piece) {
        const ssize_t sent = socket_send(sender, data + at, MIN(piece, size - at), NULL);

        assert(varlink_receive(&reader, receiver) == sent);
        while (!(error = varlink_next(&reader, &message)) && message)
            json_array_append_new(messages, message);
    }
    if (error) {
        json_decref(varlink_error_reply(error));
        json_array_append_new(messages, json_null());
    }
    error_free(error);
    varlink_reader_done(&reader);
    return messages;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(json_decref) json_t *whole = read_in_pieces(data, size, size);
    AUTO(json_decref) json_t *cut = read_in_pieces(data, size, size / 5 + 1);
    json_t *message;
    size_t index;

    assert(json_equal(whole, cut));
    json_array_foreach (whole, index, message)
        read_as_parameters(message);
    return 0;
}
