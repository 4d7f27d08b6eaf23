/* Converts addresses, bytes, registers and enums to and from JSON. */
#include "proto/json.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"

const char *const access_names[] = {"write", "read", "any", "execute", NULL};
const char *const engine_names[] = {"auto", "bpf",    "ptrace", "pages",
                                    "step", "inline", "sdtrig", NULL};
const char *const step_method_names[] = {"auto", "hardware", "software", NULL};
const char *const stop_reason_names[] = {"request",    "hit",  "step", "signal", "fork", "vfork",
                                         "vfork-done", "exec", "exit", "crash",  NULL};
const char *const hold_names[] = {"process", "thread", NULL};
const char *const placement_names[] = {"any", "hardware", "software", NULL};

struct error *json_take(json_t *json, const char *format, ...)
{
    json_error_t complaint;
    va_list arguments;

    va_start(arguments, format);
    const int result = json_vunpack_ex(json, &complaint, 0, format, arguments);
    va_end(arguments);
    return result ? error_new(ERROR_INVALID, "bad parameters: %s", complaint.text) : NULL;
}

void json_drop_nulls(json_t *json, const char *spared)
{
    const char *key;
    json_t *value;
    size_t index;
    void *next;

    json_array_foreach (json, index, value)
        json_drop_nulls(value, spared);
    json_object_foreach_safe (json, next, key, value) {
        if (json_is_null(value))
            json_object_del(json, key);
        else if (!spared || strcmp(key, spared) != 0)
            json_drop_nulls(value, spared);
    }
}

json_t *json_word(uint64_t word)
{
    return json_sprintf("0x%" PRIx64, word);
}

struct error *json_parse_word(const char *text, uint64_t *word)
{
    char *end;

    errno = 0;
    *word = strtoull(text, &end, 16);
    if (errno || *end || strncasecmp(text, "0x", 2) != 0)
        return error_new(ERROR_INVALID, "\"%.40s\" is not a 64-bit word such as \"0x404040\"",
                         text);
    return NULL;
}

json_t *json_bytes(const void *bytes, size_t size)
{
    AUTO_FREE char *text = xcalloc(size + 1, 2);

    text_encode_hex(bytes, size, text);
    return json_stringn_nocheck(text, 2 * size);
}

struct error *json_parse_bytes(const char *text, uint8_t **bytes, size_t *size)
{
    const size_t length = strlen(text);
    AUTO_FREE uint8_t *decoded = xcalloc(length / 2, 1);

    if (length % 2 || !text_decode_hex(text, length / 2, decoded))
        return error_new(ERROR_INVALID, "bytes are given as pairs of hex digits");
    *bytes = TAKE(decoded);
    *size = length / 2;
    return NULL;
}

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    if (string)
        return string;
    AUTO_FREE char *escaped = text_printable(text);
    return json_string(escaped);
}

json_t *json_registers(const struct arch *arch, const struct registers *registers)
{
    json_t *object = json_object();

    for (int i = 0; i < arch->register_count; i++)
        if (register_known(registers, i))
            json_object_set_new(object, arch->registers[i].name, json_word(registers->value[i]));
    return object;
}

struct error *json_parse_registers(const struct arch *arch, json_t *json,
                                   struct registers *registers)
{
    const char *name;
    json_t *value;

    if (!json_is_object(json))
        return error_new(ERROR_INVALID, "registers is an object of names and values");
    json_object_foreach (json, name, value) {
        const int index = arch_register_by_name(arch, name);
        const char *text;
        uint64_t word;

        if (index == REGISTER_NONE)
            return error_new(ERROR_INVALID, "%s has no register %.40s", arch->name, name);
        TRY(json_take(value, "s", &text));
        TRY(json_parse_word(text, &word));
        register_set(registers, index, word);
    }
    return NULL;
}

struct error *parse_choice(const char *const *names, const char *what, const char *text,
                           unsigned *value)
{
    AUTO_TEXT(choices);

    if (!text)
        return NULL;
    for (unsigned i = 0; names[i]; i++) {
        if (!strcasecmp(names[i], text)) {
            *value = i;
            return NULL;
        }
        utstring_printf(&choices, "%s%s", !i ? "" : names[i + 1] ? ", " : " or ", names[i]);
    }
    return error_new(ERROR_INVALID, "%s is %s, not \"%.40s\"", what, utstring_body(&choices), text);
}
