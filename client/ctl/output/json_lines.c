/* Builds JSON lines from cached encodings of strings, registers and frames. */
#include "client/ctl/output/json_lines.h"

#include "base/hash.h"

enum { STRINGS_MAX = 1 << 14, RECENT_COUNT = 251 };

struct encoded_string {
    char *text, *json;
    size_t json_size;
    UT_hash_handle hh;
};

/* The text that was last written for a register, such as `"rax":"0x1",`. Few registers change from
 * one line to the next. */
struct encoded_register {
    const struct register_info *info;
    uint64_t value;
    size_t size;
    char json[40];
};

struct json_cache {
    struct encoded_string *strings;
    /* A quick cache in front of `strings`, indexed by the text's address. Most values are the same
     * string as on the previous line. */
    const struct encoded_string *recent[RECENT_COUNT];
    struct encoded_register registers[ARCH_MAX_REGISTERS];
};

struct json_lines *json_lines_new(struct output *output)
{
    struct json_lines *lines = NEW(struct json_lines);

    *lines = (struct json_lines){.output = output, .cache = NEW(struct json_cache)};
    return lines;
}

static void string_free(struct encoded_string *string)
{
    free(string->text);
    free(string->json);
    free(string);
}

static void forget_strings(struct json_cache *cache)
{
    HASH_FREE(cache->strings, string_free);
    memset(cache->recent, 0, sizeof cache->recent);
}

void json_lines_free(struct json_lines *lines)
{
    if (!lines)
        return;
    forget_strings(lines->cache);
    free(lines->cache);
    free(lines);
}

/* Takes ownership of `value`. The caller frees the result. */
static char *encode(json_t *value, size_t *size)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);

    if (!text)
        abort();
    json_decref(value);
    *size = strlen(text);
    return text;
}

static const struct encoded_string *find_string(struct json_cache *cache, const char *text)
{
    struct encoded_string *string;

    HASH_FIND_STR(cache->strings, text, string);
    if (string)
        return string;
    if (HASH_COUNT(cache->strings) == STRINGS_MAX)
        forget_strings(cache);
    string = NEW(struct encoded_string);
    string->text = xstrdup(text);
    string->json = encode(json_text(text), &string->json_size);
    HASH_ADD_STR(cache->strings, text, string);
    return string;
}

/* Returns the length of `text` if it is a decimal or hex number, and otherwise 0. Numbers need no
 * escaping and seldom repeat, so they bypass the cache. */
static size_t numeral_length(const char *text)
{
    const char *end = text;

    while ((*end >= '-' && *end <= '9') || (end > text && *end >= 'a' && *end <= 'x'))
        end++;
    return *end ? 0 : end - text;
}

void line_put_string(struct json_lines *lines, const char *text)
{
    const size_t numeral = text ? numeral_length(text) : 0;

    if (!text) {
        put(lines->output, "null");
    } else if (numeral) {
        put(lines->output, "\"");
        put_bytes(lines->output, text, numeral);
        put(lines->output, "\"");
    } else {
        const size_t slot = (uintptr_t)text % RECENT_COUNT;
        const struct encoded_string *string = lines->cache->recent[slot];

        if (!string || strcmp(string->text, text) != 0)
            string = find_string(lines->cache, text);
        lines->cache->recent[slot] = string;
        put_bytes(lines->output, string->json, string->json_size);
    }
}

void line_open(struct json_lines *lines, const char *event)
{
    put(lines->output, "{\"event\":");
    line_put_string(lines, event);
}

void line_close(struct json_lines *lines)
{
    put(lines->output, "}\n");
    output_end_record(lines->output);
}

void line_json(struct json_lines *lines, const char *key, json_t *value)
{
    size_t size;
    AUTO_FREE char *text = encode(value, &size);

    line_key(lines, key);
    put_bytes(lines->output, text, size);
}

void line_open_object(struct json_lines *lines, const char *key)
{
    line_key(lines, key);
    put(lines->output, "{");
}

void line_member(struct json_lines *lines, const char *name, const char *text)
{
    line_put_string(lines, name ? name : "");
    put(lines->output, ":");
    line_put_string(lines, text);
    put(lines->output, ",");
}

void line_close_object(struct json_lines *lines)
{
    UT_string *buffer = &lines->output->buffer;

    buffer->i -= buffer->d[buffer->i - 1] == ',';
    put(lines->output, "}");
}

static void put_register(struct output *output, struct encoded_register *last,
                         const struct register_info *info, uint64_t value)
{
    char *start = text_room(&output->buffer, 2 * sizeof last->json);

    if (last->info == info && last->value == value) {
        memcpy(start, last->json, sizeof last->json);
        output->buffer.i += last->size;
        return;
    }
    put(output, "\"");
    put(output, info->name);
    put(output, "\":\"");
    put_hex(output, value);
    put(output, "\",");
    last->value = value;
    last->size = output->buffer.d + output->buffer.i - start;
    last->info = last->size <= sizeof last->json ? info : NULL;
    memcpy(last->json, start, sizeof last->json);
}

void line_registers(struct json_lines *lines, const struct arch *arch,
                    const struct registers *registers, uint64_t wanted)
{
    put(lines->output, ",\"registers\":{");
    for (uint64_t left = wanted & registers->known; left; left &= left - 1) {
        const int i = __builtin_ctzll(left);

        if (i < arch->register_count && !arch->registers[i].internal)
            put_register(lines->output, &lines->cache->registers[i], &arch->registers[i],
                         registers->value[i]);
    }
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

void line_put_frames(struct json_lines *lines, const struct stack *stack)
{
    put(lines->output, "[");
    for (size_t i = 0; i < stack->count; i++) {
        if (i)
            put(lines->output, ",");
        put_json_frame(lines->output, stack->frames[i]);
    }
    put(lines->output, "]");
}

void line_stack(struct json_lines *lines, const struct stack *stack)
{
    line_key(lines, "stack");
    line_put_frames(lines, stack);
    line_flag(lines, "stack_complete", stack->is_complete);
}

void line_open_summary(struct json_lines *lines, uint64_t hits, const struct drop_counts *drops)
{
    line_open(lines, "summary");
    line_number(lines, "hits", hits);
    line_number(lines, "filtered", drops->filtered);
    line_number(lines, "lost", drops->lost);
    line_number(lines, "merged", drops->merged);
    line_number(lines, "neighbours", drops->neighbours);
}

void line_summary(struct json_lines *lines, const char *key, uint64_t count)
{
    line_open_summary(lines, 0, &(struct drop_counts){0});
    line_number(lines, key, count);
    line_close(lines);
}
