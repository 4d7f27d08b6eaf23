/* Where results go: a buffer in front of standard output or a file. And messages. */
#pragma once

#include <string.h>

#include "base/text.h"

struct output {
    int fd; /* -1: all stays in the buffer */
    /* output_flush leaves a slow reader's share in the buffer once this is readable, or at the
     * deadline, so that the caller can act. They may be -1 and 0. */
    int interrupts;
    uint64_t deadline;
    /* The caller has more urgent work, so a slow reader's share stays in the buffer up to a limit.
     */
    bool may_lag;
    bool is_stalled;   /* it is past that limit, and the reader takes nothing: add no more */
    bool is_impatient; /* a reader that takes nothing for a second is given up */
    bool is_terminal, has_colour;
    int failure; /* the errno that ended the output; what comes later is dropped */
    UT_string buffer;
    size_t written; /* of the buffer */
};

static inline size_t output_backlog(const struct output *output)
{
    return utstring_len(&output->buffer) - output->written;
}

/* A NULL `path` is standard output. */
MUST_USE struct error *output_open(struct output *output, const char *path);
/* Drains. Accepts a zeroed output. */
void output_close(struct output *output);
void output_flush(struct output *output);
/* Writes everything; an interrupt only makes it impatient. */
void output_drain(struct output *output);
/* Why not all was written; NULL if it was, or if the reader only left. */
MUST_USE struct error *output_error(const struct output *output);

/* Call it after each record, so that only whole ones are written. */
static inline void output_end_record(struct output *output)
{
    if (output_backlog(output) >= 128 << 10)
        output_flush(output);
}

static inline void put_bytes(struct output *output, const char *bytes, size_t size)
{
    memcpy(text_room(&output->buffer, size), bytes, size);
    output->buffer.i += size;
}

static inline void put(struct output *output, const char *text)
{
    put_bytes(output, text, strlen(text));
}

PRINTF_LIKE(2, 3) void put_format(struct output *output, const char *format, ...);
void put_decimal(struct output *output, uint64_t number);
/* With "0x". */
void put_hex(struct output *output, uint64_t number);
void put_seconds(struct output *output, uint64_t nanoseconds, unsigned decimals);
/* "1 thread", "2 threads". */
void put_count(struct output *output, uint64_t count, const char *one, const char *many);
/* Any bytes, made safe for a terminal. */
void put_printable(struct output *output, const char *text);

enum style { STYLE_PLAIN, STYLE_STRONG, STYLE_FAINT, STYLE_FUNCTION, STYLE_PLACE, STYLE_ALERT };
/* The escape sequence that starts a style. */
const char *style_code(enum style style);
/* Starts a style, if the output has colour. */
void put_style(struct output *output, enum style style);
/* put_printable in a style. */
void put_styled(struct output *output, enum style style, const char *text);

/* A message on standard error, made safe for a terminal but for its line ends. */
PRINTF_LIKE(1, 2) void say(const char *format, ...);
/* Says it and frees it. Returns the exit status: success for NULL. */
int say_error(struct error *error);
