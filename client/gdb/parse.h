/* A parser for a packet's data. After a syntax error, `failed` stays set and every call returns
 * zero or nothing, so a handler needs to check only parse_end. */
#pragma once

#include "base/text.h"

struct parser {
    const char *at, *end;
    bool failed;
};

enum { ID_ALL = -1, ID_ANY = 0 };

struct thread_id {
    pid_t pid, tid;
};

static inline bool parse_has_more(const struct parser *parser)
{
    return !parser->failed && parser->at < parser->end;
}

/* Consumes `text` if it comes next, and returns whether it did. */
bool parse_accept(struct parser *parser, const char *text);
void parse_expect(struct parser *parser, const char *text);
uint64_t parse_number(struct parser *parser);
/* Parses a hex number of at most INT_MAX. */
int parse_int(struct parser *parser);
/* Parses "ADDRESS,LENGTH". */
void parse_range(struct parser *parser, uint64_t *address, uint64_t *size);
/* Parses "pPID.TID", "pPID" or "TID". */
struct thread_id parse_thread(struct parser *parser);
/* Returns a parser for the text up to `separator` or the end, and moves past the separator. */
struct parser parse_field(struct parser *parser, char separator);

/* These decode bytes and append them. parse_hex takes pairs of hex digits, and parse_binary takes
 * the rest of the packet. */
void parse_hex(struct parser *parser, UT_string *bytes);
void parse_binary(struct parser *parser, UT_string *bytes);
/* Parses a hex-encoded string. The caller frees it. */
NEVER_NULL char *parse_string(struct parser *parser);

/* Fails if there was a syntax error, or if data is left over. */
MUST_USE struct error *parse_end(const struct parser *parser);
