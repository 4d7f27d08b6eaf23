/* A fast writer of JSON Lines. jansson encodes each distinct string and frame once, and lines are
 * assembled from those pieces. Between line_open and line_close, each call adds one key. Keys are
 * not escaped, so they must be plain literals. */
#pragma once

#include "client/ctl/output/output.h"
#include "client/lib/analysis/stack_cache.h"
#include "proto/json.h"

struct json_lines {
    struct output *output;
    struct json_cache *cache;
};

struct json_lines *json_lines_new(struct output *output);
void json_lines_free(struct json_lines *lines);
DEFINE_CLEANUP(struct json_lines *, json_lines_free)

void line_open(struct json_lines *lines, const char *event);
void line_close(struct json_lines *lines);
/* Writes a string with no key, or null if `text` is NULL. */
void line_put_string(struct json_lines *lines, const char *text);

/* These are inline, so that writing a literal key compiles to a few stores. */
#define LINE_PART static inline __attribute__((always_inline)) void

LINE_PART line_key(struct json_lines *lines, const char *key)
{
    const size_t length = strlen(key);

    memcpy(mempcpy(mempcpy(text_room(&lines->output->buffer, length + 4), ",\"", 2), key, length),
           "\":", 3);
    lines->output->buffer.i += length + 4;
}

/* A NULL `text` is written as null. */
LINE_PART line_text(struct json_lines *lines, const char *key, const char *text)
{
    line_key(lines, key);
    line_put_string(lines, text);
}

LINE_PART line_number(struct json_lines *lines, const char *key, uint64_t number)
{
    line_key(lines, key);
    put_decimal(lines->output, number);
}

LINE_PART line_word(struct json_lines *lines, const char *key, uint64_t word)
{
    line_key(lines, key);
    put(lines->output, "\"");
    put_hex(lines->output, word);
    put(lines->output, "\"");
}

LINE_PART line_flag(struct json_lines *lines, const char *key, bool flag)
{
    line_key(lines, key);
    put(lines->output, flag ? "true" : "false");
}

LINE_PART line_seconds(struct json_lines *lines, const char *key, uint64_t nanoseconds)
{
    line_key(lines, key);
    put_seconds(lines->output, nanoseconds, 9);
}

/* Adds any JSON value. This is slow. Takes ownership of `value`. */
void line_json(struct json_lines *lines, const char *key, json_t *value);

/* These write a nested object. The names of its members are escaped, so they may be any text. */
void line_open_object(struct json_lines *lines, const char *key);
void line_member(struct json_lines *lines, const char *name, const char *text);
void line_close_object(struct json_lines *lines);

/* Adds `registers`, with those in the bit mask `wanted` that are known and not internal. */
void line_registers(struct json_lines *lines, const struct arch *arch,
                    const struct registers *registers, uint64_t wanted);
/* Writes the array of a stack's frames, with no key. */
void line_put_frames(struct json_lines *lines, const struct stack *stack);
/* Adds `stack` and `stack_complete`. */
void line_stack(struct json_lines *lines, const struct stack *stack);

/* Starts the `summary` line that ends every command's output. The caller adds keys and closes
 * it. */
void line_open_summary(struct json_lines *lines, uint64_t hits, const struct drop_counts *drops);
/* Writes a whole `summary` line, for a command that has no hits and one count of its own. */
void line_summary(struct json_lines *lines, const char *key, uint64_t count);
