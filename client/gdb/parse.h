/* Taking a packet's data apart. After a mistake every call gives nothing, and parse_end fails. */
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

/* Takes `text` if it comes next. */
bool parse_accept(struct parser *parser, const char *text);
void parse_expect(struct parser *parser, const char *text);
uint64_t parse_number(struct parser *parser);
/* At most INT_MAX. */
int parse_int(struct parser *parser);
/* "ADDRESS,LENGTH" */
void parse_range(struct parser *parser, uint64_t *address, uint64_t *size);
/* "pPID.TID", "pPID" or "TID". */
struct thread_id parse_thread(struct parser *parser);
/* Up to `separator`, which is skipped, or to the end. */
struct parser parse_field(struct parser *parser, char separator);

/* These append the bytes: as many as there are pairs of digits, or all that is left. */
void parse_hex(struct parser *parser, UT_string *bytes);
void parse_binary(struct parser *parser, UT_string *bytes);
/* A string in hex digits. The caller frees it. */
NEVER_NULL char *parse_string(struct parser *parser);

/* Fails unless all was understood, and nothing is left. */
MUST_USE struct error *parse_end(const struct parser *parser);
