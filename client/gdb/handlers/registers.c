/* Handles the packets that read and write registers. */
#include "base/strv.h"
#include "client/gdb/dispatch.h"

static void put_registers(UT_string *data, struct inferior *inferior, pid_t tid, size_t first,
                          size_t count)
{
    for (size_t number = first; number < first + count; number++) {
        const struct remote_register *each = regmap_register(inferior_regmap(inferior), number);
        uint8_t bytes[REGISTER_BYTES_MAX];

        if (inferior_read_register(inferior, tid, each, bytes))
            put_hex_bytes(data, bytes, each->bank->bits / 8);
        else
            for (int i = 0; i < each->bank->bits / 8; i++)
                text_append(data, "xx");
    }
}

/* Writes consecutive registers, starting with `number`, until the packet's bytes are used up. */
static struct error *take_registers(struct parser *parser, struct inferior *inferior, pid_t tid,
                                    uint64_t number)
{
    AUTO_TEXT(bytes);

    parse_hex(parser, &bytes);
    TRY(parse_end(parser));
    for (size_t at = 0; at < utstring_len(&bytes); number++) {
        const struct remote_register *each = regmap_register(inferior_regmap(inferior), number);

        if (!each || utstring_len(&bytes) - at < each->bank->bits / 8U)
            return error_new(ERROR_INVALID, "the bytes do not fit the registers");
        TRY(inferior_write_register(inferior, tid, each, (uint8_t *)utstring_body(&bytes) + at));
        at += each->bank->bits / 8;
    }
    return NULL;
}

static struct error *read_common(struct request *request)
{
    struct inferior *inferior;
    pid_t tid;

    TRY(server_current(request->server, &inferior, &tid));
    put_registers(&request->reply, inferior, tid, 0, inferior_regmap(inferior)->common_count);
    return NULL;
}

static struct error *read_one(struct request *request)
{
    const uint64_t number = parse_number(&request->in);
    struct inferior *inferior;
    pid_t tid;

    TRY(parse_end(&request->in));
    TRY(server_current(request->server, &inferior, &tid));
    if (!regmap_register(inferior_regmap(inferior), number))
        return error_new(ERROR_INVALID, "there is no such register");
    put_registers(&request->reply, inferior, tid, number, 1);
    return NULL;
}

static struct error *write_from(struct request *request, struct parser *parser, uint64_t number)
{
    struct inferior *inferior;
    pid_t tid;

    TRY(server_current(request->server, &inferior, &tid));
    TRY(take_registers(parser, inferior, tid, number));
    return reply_ok(request);
}

static struct error *write_all(struct request *request)
{
    return write_from(request, &request->in, 0);
}

static struct error *write_one(struct request *request)
{
    const uint64_t number = parse_number(&request->in);

    parse_expect(&request->in, "=");
    return write_from(request, &request->in, number);
}

/* lldb saves and restores the registers around a call into the program. The ids start at 1. */
static struct error *save(struct request *request)
{
    UT_array *saved = request->server->saved_registers;
    struct inferior *inferior;
    pid_t tid;
    AUTO_TEXT(digits);

    TRY(server_current(request->server, &inferior, &tid));
    put_registers(&digits, inferior, tid, 0, utarray_len(inferior_regmap(inferior)->registers));
    strv_add(saved, utstring_body(&digits));
    utstring_printf(&request->reply, "%u", utarray_len(saved));
    return NULL;
}

static struct error *restore(struct request *request)
{
    char **saved =
        utarray_eltptr(request->server->saved_registers, strtoul(request->in.at, NULL, 10) - 1);
    AUTO_FREE char *digits = saved ? TAKE(*saved) : NULL;

    if (!digits)
        return error_new(ERROR_INVALID, "no registers are saved under that number");
    return write_from(request, &(struct parser){digits, digits + strlen(digits), false}, 0);
}

const struct handler register_handlers[] = {
    {"g", read_common},
    {"G", write_all},
    {"p", read_one},
    {"P", write_one},
    {"QSaveRegisterState", save},
    {"QRestoreRegisterState:", restore},
    {0},
};
