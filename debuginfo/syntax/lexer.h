/* Splits an expression into tokens. A qualified name, with all its scopes, is one token. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum { EXPR_MAX_LENGTH = 4096, EXPR_MAX_DEPTH = 64 };

/* A part of a string, which it does not own. */
struct slice {
    const char *start;
    int length;
};

#define SLICE(slice) (slice).length, (slice).start /* for "%.*s" */

enum token_kind {
    TOKEN_END,
    TOKEN_INTEGER,
    TOKEN_CHARACTER,
    TOKEN_FLOAT,
    TOKEN_STRING, /* `name` is the text between the quotes */
    TOKEN_NAME,
    TOKEN_REGISTER,
    TOKEN_SYMBOL, /* an operator or a bracket */
};

struct token {
    enum token_kind kind;
    struct slice text;
    struct slice qualifier, name; /* "pool.c" and "ns::limit" */
    uint64_t integer;
    double real;
    bool is_unsigned, is_long, is_decimal, is_single;
};

/* What the parser expects next. The same text can be a different token in each. */
enum lexer_mode {
    LEX_OPERAND,
    LEX_UNQUALIFIED, /* an operand between ? and :, where a colon ends it */
    LEX_OPERATOR,
    LEX_MEMBER,
};

/* Reads the first token at or after `at`, which points into `text`. */
MUST_USE struct error *lexer_read(const char *text, const char *at, enum lexer_mode mode,
                                  struct token *token);

/* Decodes the escapes in a string token's `name` into `bytes`, and returns their number. That is at
 * most `name.length`. */
size_t lexer_string(struct slice name, uint8_t *bytes);

struct slice slice_of(const char *text);
bool slice_is(struct slice slice, const char *text);

/* Returns an error with the message, followed by `text` on a line of its own and a caret under
 * `at`. */
MUST_USE PRINTF_LIKE(3, 4)
    __attribute__((returns_nonnull)) struct error *syntax_error(const char *text, const char *at,
                                                                const char *format, ...);
