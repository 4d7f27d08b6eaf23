/* The buffered output of results, to standard output or a file, and messages on standard error. */
#pragma once

#include <string.h>

#include "base/text.h"

struct output {
    int fd; /* -1 to keep everything in the buffer */
    /* output_flush stops waiting for a slow reader when `interrupts` is readable or `deadline` has
     * passed. They are -1 and 0 if unused. */
    int interrupts;
    uint64_t deadline;
    /* Set while target threads may be waiting for us. output_flush then does not wait for a slow
     * reader, until the backlog reaches its limit. */
    bool may_lag;
    bool is_stalled;        /* the backlog is at its limit and nothing is read: add no more */
    bool has_write_timeout; /* give up on a reader that takes nothing for a second */
    bool is_terminal, has_colour;
    bool shows_all_frames; /* put_stack folds none */
    int failure;           /* the errno that ended the output; later text is dropped */
    UT_string buffer;
    size_t written; /* how many bytes of the buffer are already written */
};

static inline size_t output_backlog(const struct output *output)
{
    return utstring_len(&output->buffer) - output->written;
}

/* Opens `path`, or standard output if that is NULL. */
MUST_USE struct error *output_open(struct output *output, const char *path);
/* Writes what is left, and closes it. An output that is all zero is allowed. */
void output_close(struct output *output);
/* Writes the buffer. With a slow reader, some may be left: see `interrupts` and `may_lag`. */
void output_flush(struct output *output);
/* Writes the whole buffer. After a signal, it gives up if the reader takes nothing for a second. */
void output_drain(struct output *output);
/* Returns the error that ended the output, or NULL. A reader that closed its pipe is no error. */
MUST_USE struct error *output_error(const struct output *output);

/* Flushes a large buffer. Call it after each record, so that writes end between records. */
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
/* Writes "0x" and the number in hex. */
void put_hex(struct output *output, uint64_t number);
void put_seconds(struct output *output, uint64_t nanoseconds, unsigned decimals);
/* Writes a number and its noun: "1 thread", "2 threads". */
void put_count(struct output *output, uint64_t count, const char *one, const char *many);
/* Writes text that may come from the target, with control characters escaped. */
void put_printable(struct output *output, const char *text);

enum style { STYLE_PLAIN, STYLE_STRONG, STYLE_FAINT, STYLE_FUNCTION, STYLE_PLACE, STYLE_ALERT };
/* The escape sequence that starts a style. */
const char *style_code(enum style style);
/* Starts a style, if the output has colour. */
void put_style(struct output *output, enum style style);
/* Like put_printable, in a style. */
void put_styled(struct output *output, enum style style, const char *text);

/* Prints a message on standard error. Control characters other than newlines are escaped. */
PRINTF_LIKE(1, 2) void say(const char *format, ...);
/* Prints and frees `error`, and returns EXIT_FAILURE. For NULL it returns EXIT_SUCCESS. */
int say_error(struct error *error);
