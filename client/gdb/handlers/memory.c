/* Handles the packets that read, write and search memory. */
#include <inttypes.h>

#include "client/gdb/dispatch.h"

enum { PIECE = 64 << 10 }; /* small enough to stay in the CPU's cache */

static struct error *unreadable(uint64_t address)
{
    return error_new(ERROR_UNAVAILABLE, "the memory at %#" PRIx64 " cannot be read", address);
}

/* The reply may be shorter than was asked for, but if no byte can be read it must be an error. */
static struct error *read_memory(struct request *request,
                                 void (*put)(UT_string *data, const void *bytes, size_t size))
{
    struct inferior *inferior;
    uint64_t address, size;

    parse_range(&request->in, &address, &size);
    TRY(parse_end(&request->in));
    TRY(server_current(request->server, &inferior, NULL));
    size = MIN(size, PACKET_MAX);
    AUTO_FREE uint8_t *bytes = xreallocarray(NULL, size + 1, 1);
    const struct memory memory = inferior_memory(inferior);
    const size_t got = memory.read(&memory, address, bytes, size);
    if (size && !got)
        return unreadable(address);
    put(&request->reply, bytes, got);
    return NULL;
}

static struct error *read_hex(struct request *request)
{
    return read_memory(request, put_hex_bytes);
}

static struct error *read_binary(struct request *request)
{
    UT_string *reply = &request->reply;

    if (!request->server->debugger.is_lldb) {
        text_append(reply, "b");
        return read_memory(request, put_binary);
    }
    /* In lldb's `x` packet the data has no prefix, so bytes that spell "OK" or an error would be
     * misread. One more byte prevents that, and lldb drops what it did not ask for. */
    struct parser range = request->in;
    uint64_t address, size;
    parse_range(&range, &address, &size);
    if (!size)
        return parse_end(&range) ?: reply_ok(request);
    TRY(read_memory(request, put_binary));
    if (utstring_len(reply) == size && !memchr(utstring_body(reply), '}', size))
        put_binary(reply, "", 1);
    return NULL;
}

static struct error *write_memory(struct request *request,
                                  void (*parse)(struct parser *parser, UT_string *bytes))
{
    struct inferior *inferior;
    uint64_t address, size;
    AUTO_TEXT(bytes);

    parse_range(&request->in, &address, &size);
    parse_expect(&request->in, ":");
    parse(&request->in, &bytes);
    request->in.failed |= size != utstring_len(&bytes);
    TRY(parse_end(&request->in));
    TRY(server_current(request->server, &inferior, NULL));
    if (size)
        TRY(inferior_write(inferior, address, utstring_body(&bytes), size));
    return reply_ok(request);
}

static struct error *write_hex(struct request *request)
{
    return write_memory(request, parse_hex);
}

static struct error *write_binary(struct request *request)
{
    return write_memory(request, parse_binary);
}

/* Searches for gdb's `find`, which would otherwise fetch the whole range. */
static struct error *search(struct request *request)
{
    const uint64_t start = parse_number(&request->in);
    struct inferior *inferior;
    AUTO_TEXT(pattern);

    parse_expect(&request->in, ";");
    const uint64_t size = parse_number(&request->in);
    parse_expect(&request->in, ";");
    parse_binary(&request->in, &pattern);
    const size_t length = utstring_len(&pattern);
    request->in.failed |= !length;
    TRY(parse_end(&request->in));
    TRY(server_current(request->server, &inferior, NULL));
    const struct memory memory = inferior_memory(inferior);
    AUTO_FREE uint8_t *bytes = xreallocarray(NULL, PIECE + length, 1);
    for (uint64_t at = 0; at < size; at += PIECE) {
        const size_t wanted = MIN(size - at, PIECE + length - 1);
        const size_t got = memory.read(&memory, start + at, bytes, wanted);
        const uint8_t *found = memmem(bytes, got, utstring_body(&pattern), length);

        if (found) {
            utstring_printf(&request->reply, "1,%" PRIx64, start + at + (uint64_t)(found - bytes));
            return NULL;
        }
        if (got < wanted)
            return unreadable(start + at + got);
    }
    text_append(&request->reply, "0");
    return NULL;
}

const struct handler memory_handlers[] = {
    {"m", read_hex},     {"x", read_binary},          {"M", write_hex},
    {"X", write_binary}, {"qSearch:memory:", search}, {0},
};
