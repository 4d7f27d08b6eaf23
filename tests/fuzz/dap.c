/* Fuzzes the framing of debugd-dap: however the bytes are cut up, the messages are the same. */
#include <assert.h>

#include "client/dap/wire.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static json_t *read_in_pieces(const uint8_t *data, size_t size, size_t piece)
{
    json_t *messages = json_array(), *message;
    struct wire wire;

    wire_init(&wire);
    for (size_t at = 0; at < size; at += piece) {
        wire_add(&wire, (const char *)data + at, MIN(piece, size - at));
        do {
            AUTO(error_free) struct error *error = wire_take(&wire, &message);

            message = error ? json_null() : message;
        } while (!json_array_append_new(messages, message));
    }
    wire_done(&wire);
    return messages;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(json_decref) json_t *whole = read_in_pieces(data, size, size);
    AUTO(json_decref) json_t *cut = read_in_pieces(data, size, 3);

    assert(json_equal(whole, cut));
    return 0;
}
