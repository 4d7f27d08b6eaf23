/* Lines of JSON from cached pieces. */
#include "client/ctl/json_lines.h"

enum { STRINGS_MAX = 1 << 14, RECENT_COUNT = 64 };

struct encoded_string {
    char *text, *json;
    size_t json_size;
    UT_hash_handle hh;
};

struct json_lines {
    struct output *output;
    struct encoded_string *strings;
    /* By the address of the text: a key's value is mostly the same string as on the line before. */
    const struct encoded_string *recent[RECENT_COUNT];
};

struct json_lines *json_lines_new(struct output *output)
{
    struct json_lines *lines = NEW(struct json_lines);

    lines->output = output;
    return lines;
}

static void forget_strings(struct json_lines *lines)
{
    struct encoded_string *string = lines->strings;

    HASH_CLEAR(hh, lines->strings);
    while (string) {
        free(string->text);
        free(string->json);
        free(TAKE_AS(string, string->hh.next));
    }
    memset(lines->recent, 0, sizeof lines->recent);
}

void json_lines_free(struct json_lines *lines)
{
    if (lines)
        forget_strings(lines);
    free(lines);
}

/* Takes over `value`. */
static char *encode(json_t *value, size_t *size)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);

    if (!text)
        abort();
    json_decref(value);
    *size = strlen(text);
    return text;
}

static const struct encoded_string *find_string(struct json_lines *lines, const char *text)
{
    struct encoded_string *string;

    HASH_FIND_STR(lines->strings, text, string);
    if (string)
        return string;
    if (HASH_COUNT(lines->strings) == STRINGS_MAX)
        forget_strings(lines);
    string = NEW(struct encoded_string);
    string->text = xstrdup(text);
    string->json = encode(json_text(text), &string->json_size);
    HASH_ADD_STR(lines->strings, text, string);
    return string;
}

/* Numbers, in any base, are the strings that seldom repeat, and are their own encoding. */
static size_t numeral_length(const char *text)
{
    const char *end = text;

    while ((*end >= '-' && *end <= '9') || (*end >= 'a' && *end <= 'x'))
        end++;
    return *end ? 0 : end - text;
}

static void put_string(struct json_lines *lines, const char *text)
{
    const size_t numeral = text ? numeral_length(text) : 0;

    if (!text) {
        put(lines->output, "null");
    } else if (numeral) {
        put(lines->output, "\"");
        put_bytes(lines->output, text, numeral);
        put(lines->output, "\"");
    } else {
        const size_t slot = (uintptr_t)text / 16 % RECENT_COUNT;
        const struct encoded_string *string = lines->recent[slot];

        if (!string || strcmp(string->text, text) != 0)
            string = find_string(lines, text);
        lines->recent[slot] = string;
        put_bytes(lines->output, string->json, string->json_size);
    }
}

static void put_separator(struct output *output)
{
    if (output->buffer.d[output->buffer.i - 1] != '{')
        put(output, ",");
}

static inline void put_key(struct output *output, const char *key)
{
    put_separator(output);

    /* Keys are too short for strlen and memcpy to pay. */
    char *const start = output_room(output, 64), *at = start;
    *at++ = '"';
    while (*key)
        *at++ = *key++;
    *at++ = '"';
    *at++ = ':';
    output->buffer.i += at - start;
}

void line_open(struct json_lines *lines, const char *event)
{
    put(lines->output, "{");
    line_text(lines, "event", event);
}

void line_close(struct json_lines *lines)
{
    put(lines->output, "}\n");
    output_end_record(lines->output);
}

void line_text(struct json_lines *lines, const char *key, const char *text)
{
    put_key(lines->output, key);
    put_string(lines, text);
}

void line_number(struct json_lines *lines, const char *key, uint64_t number)
{
    put_key(lines->output, key);
    put_decimal(lines->output, number);
}

void line_word(struct json_lines *lines, const char *key, uint64_t word)
{
    put_key(lines->output, key);
    put(lines->output, "\"");
    put_hex(lines->output, word);
    put(lines->output, "\"");
}

void line_flag(struct json_lines *lines, const char *key, bool flag)
{
    put_key(lines->output, key);
    if (flag)
        put(lines->output, "true");
    else
        put(lines->output, "false");
}

void line_seconds(struct json_lines *lines, const char *key, uint64_t nanoseconds)
{
    put_key(lines->output, key);
    put_seconds(lines->output, nanoseconds, 9);
}

void line_json(struct json_lines *lines, const char *key, json_t *value)
{
    size_t size;
    AUTO_FREE char *text = encode(value, &size);

    put_key(lines->output, key);
    put_bytes(lines->output, text, size);
}

void line_open_object(struct json_lines *lines, const char *key)
{
    put_key(lines->output, key);
    put(lines->output, "{");
}

void line_member(struct json_lines *lines, const char *name, const char *text)
{
    put_separator(lines->output);
    put_string(lines, name ? name : "");
    put(lines->output, ":");
    put_string(lines, text);
}

void line_close_object(struct json_lines *lines)
{
    put(lines->output, "}");
}

void line_registers(struct json_lines *lines, const struct arch *arch,
                    const struct registers *registers, uint64_t wanted)
{
    line_open_object(lines, "registers");
    for (int i = 0; i < arch->register_count; i++)
        if ((wanted & registers->known & REGISTER_BIT(i)) && !arch->registers[i].internal)
            line_word(lines, arch->registers[i].name, registers->value[i]);
    line_close_object(lines);
}

static void put_json_frame(struct output *output, struct frame *frame)
{
    const struct source_frame *source = &frame->source;

    if (!frame->rendered)
        frame->rendered =
            encode(json_pack("{so so so so so sb}", "pc", json_word(frame->pc), "function",
                             json_text(source->function), "file", json_text(source->file), "line",
                             source->line ? json_integer(source->line) : json_null(), "module",
                             json_text(source->module), "inlined", source->inlined),
                   &frame->rendered_size);
    put_bytes(output, frame->rendered, frame->rendered_size);
}

void line_stack(struct json_lines *lines, const struct stack *stack)
{
    put(lines->output, ",\"stack\":[");
    for (size_t i = 0; i < stack->count; i++) {
        if (i)
            put(lines->output, ",");
        put_json_frame(lines->output, stack->frames[i]);
    }
    put(lines->output, "]");
    line_flag(lines, "stack_complete", stack->is_complete);
}

void line_open_summary(struct json_lines *lines, uint64_t hits, const struct tally *tally)
{
    line_open(lines, "summary");
    line_number(lines, "hits", hits);
    line_number(lines, "filtered", tally->filtered);
    line_number(lines, "lost", tally->lost);
    line_number(lines, "merged", tally->merged);
}
