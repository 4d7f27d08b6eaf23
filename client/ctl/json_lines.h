/* JSON Lines, quickly: jansson encodes each string and each frame once, and a line is put together
 * from those pieces. Between line_open and line_close, each call adds one key, which is a literal
 * that needs no escaping. */
#pragma once

#include "client/ctl/output.h"
#include "client/lib/stacks.h"
#include "proto/json.h"

struct json_lines;

struct json_lines *json_lines_new(struct output *output);
void json_lines_free(struct json_lines *lines);
DEFINE_CLEANUP(struct json_lines *, json_lines_free)

void line_open(struct json_lines *lines, const char *event);
void line_close(struct json_lines *lines);

/* null for NULL. */
void line_text(struct json_lines *lines, const char *key, const char *text);
void line_number(struct json_lines *lines, const char *key, uint64_t number);
void line_word(struct json_lines *lines, const char *key, uint64_t word);
void line_flag(struct json_lines *lines, const char *key, bool flag);
void line_seconds(struct json_lines *lines, const char *key, uint64_t nanoseconds);
/* Anything else; slow. Takes over `value`. */
void line_json(struct json_lines *lines, const char *key, json_t *value);

/* An object whose keys may be any text. */
void line_open_object(struct json_lines *lines, const char *key);
void line_member(struct json_lines *lines, const char *name, const char *text);
void line_close_object(struct json_lines *lines);

/* Those of `wanted`, a bit each, that are known and of interest. */
void line_registers(struct json_lines *lines, const struct arch *arch,
                    const struct registers *registers, uint64_t wanted);
/* `stack` and `stack_complete`. */
void line_stack(struct json_lines *lines, const struct stack *stack);

/* Every command's last line, left open for keys of its own. */
void line_open_summary(struct json_lines *lines, uint64_t hits, const struct tally *tally);
