/* Fuzzes the GDB server's packet reader and the parsers of packet data. Data that is framed as a
 * packet must read back the same, and a translated condition must pass the daemon's validation. */
#include <assert.h>

#include "arch/x86/x86.h"
#include "client/gdb/agent.h"
#include "client/gdb/packet.h"
#include "proto/condition.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const uint8_t *no_set(UNUSED void *context, UNUSED int set)
{
    return NULL;
}

static void translate(struct parser parser)
{
    static struct regmap *regmap;
    struct condition condition;

    regmap = regmap ?: regmap_new(&arch_x86_64, true, no_set, NULL);
    agent_translate(&parser, regmap, &condition);
    assert(!condition_check(&condition, 0));
}

static void parse_every_way(const char *data, size_t size)
{
    struct parser parser = {data, data + size, false};
    AUTO_TEXT(bytes);
    uint64_t address, length;

    translate(parser);
    while (parser.at < parser.end) {
        struct parser fields[4];

        fields[0] = fields[1] = fields[2] = fields[3] = parse_field(&parser, ';');
        parse_thread(&fields[0]);
        parse_range(&fields[1], &address, &length);
        free(parse_string(&fields[2]));
        parse_binary(&fields[3], &bytes);
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            assert(fields[i].at <= fields[i].end);
    }
}

static void check_round_watch_stop(struct packet_reader *reader, const uint8_t *data, size_t size)
{
    enum packet_event event;
    AUTO_TEXT(escaped);
    AUTO_TEXT(framed);
    AUTO_TEXT(expanded);
    AUTO_TEXT(plain);

    put_binary(&escaped, data, size);
    packet_frame(&framed, '$', escaped.d, escaped.i);
    assert(packet_read(reader, framed.d, framed.i, &event) == framed.i && event == PACKET_WHOLE);
    for (const char *at = reader->data; at < reader->data + reader->size; at++) {
        const bool is_run = *at == '*';
        const char byte = at[-is_run];

        assert(!is_run || at[1] != '%');
        for (int count = is_run ? *++at - 29 : 1; count > 0; count--)
            utstring_bincpy(&expanded, &byte, 1);
    }
    parse_binary(&(struct parser){expanded.d, expanded.d + expanded.i, false}, &plain);
    assert(plain.i == size && (!size || !memcmp(plain.d, data, size)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct packet_reader reader;
    enum packet_event event;
    AUTO_TEXT(expression);

    reader.state = BETWEEN_PACKETS;
    for (size_t at = 0; at < size;) {
        at += packet_read(&reader, (const char *)data + at, size - at, &event);
        /* The fuzzer seldom finds a correct checksum by chance. */
        if (event == PACKET_WHOLE || event == PACKET_CORRUPT)
            parse_every_way(reader.data, MIN(reader.size, PACKET_MAX));
    }
    utstring_printf(&expression, "X%zx,", size);
    put_hex_bytes(&expression, data, size);
    translate((struct parser){expression.d, expression.d + expression.i, false});
    check_round_watch_stop(&reader, data, MIN(size, PACKET_MAX / 2));
    return 0;
}
