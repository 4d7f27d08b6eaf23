/* Parses the numbers, thread ids and byte strings in a packet. */
#include "client/gdb/parse.h"

#include <ctype.h>
#include <string.h>

bool parse_accept(struct parser *parser, const char *text)
{
    const size_t length = strlen(text);

    if (parser->failed || length > (size_t)(parser->end - parser->at) ||
        memcmp(parser->at, text, length) != 0)
        return false;
    parser->at += length;
    return true;
}

void parse_expect(struct parser *parser, const char *text)
{
    parser->failed = !parse_accept(parser, text);
}

static size_t count_digits(const struct parser *parser)
{
    const char *at = parser->at;

    while (!parser->failed && at < parser->end && isxdigit((unsigned char)*at))
        at++;
    return at - parser->at;
}

uint64_t parse_number(struct parser *parser)
{
    const size_t digits = count_digits(parser);
    uint64_t number = 0;

    parser->failed |= !digits;
    for (size_t i = 0; i < digits; i++) {
        uint8_t digit = 0;

        parser->failed |= number >> 60 != 0;
        text_decode_hex((const char[]){'0', *parser->at++}, 1, &digit);
        number = number << 4 | digit;
    }
    return parser->failed ? 0 : number;
}

int parse_int(struct parser *parser)
{
    const uint64_t number = parse_number(parser);

    parser->failed |= number > INT_MAX;
    return parser->failed ? 0 : (int)number;
}

void parse_range(struct parser *parser, uint64_t *address, uint64_t *size)
{
    *address = parse_number(parser);
    parse_expect(parser, ",");
    *size = parse_number(parser);
}

static pid_t parse_id(struct parser *parser)
{
    return parse_accept(parser, "-1") ? ID_ALL : parse_int(parser);
}

struct thread_id parse_thread(struct parser *parser)
{
    if (!parse_accept(parser, "p"))
        return (struct thread_id){ID_ANY, parse_id(parser)};
    const pid_t pid = parse_id(parser);
    return (struct thread_id){pid, parse_accept(parser, ".") ? parse_id(parser) : ID_ALL};
}

struct parser parse_field(struct parser *parser, char separator)
{
    const char *found = memchr(parser->at, separator, parser->end - parser->at);
    const struct parser field = {parser->at, found ?: parser->end, parser->failed};

    parser->at = found ? found + 1 : parser->end;
    return field;
}

void parse_hex(struct parser *parser, UT_string *bytes)
{
    const size_t size = count_digits(parser) / 2;
    AUTO_FREE uint8_t *decoded = xcalloc(size + 1, 1);

    text_decode_hex(parser->at, size, decoded);
    utstring_bincpy(bytes, decoded, size);
    parser->at += 2 * size;
}

void parse_binary(struct parser *parser, UT_string *bytes)
{
    utstring_reserve(bytes, (size_t)(parser->end - parser->at) + 1);
    while (parse_has_more(parser)) {
        const bool is_escaped = parse_accept(parser, "}");

        parser->failed = !parse_has_more(parser);
        if (!parser->failed)
            bytes->d[bytes->i++] = (char)(*parser->at++ ^ (is_escaped ? 0x20 : 0));
    }
    bytes->d[bytes->i] = '\0';
}

char *parse_string(struct parser *parser)
{
    AUTO_TEXT(bytes);

    parse_hex(parser, &bytes);
    parser->failed |= strlen(utstring_body(&bytes)) != utstring_len(&bytes);
    return xstrdup(utstring_body(&bytes));
}

struct error *parse_end(const struct parser *parser)
{
    if (parser->failed || parser->at != parser->end)
        return error_new(ERROR_INVALID, "the packet is malformed");
    return NULL;
}
