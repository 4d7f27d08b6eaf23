/* Escapes, clips and hex-encodes text. */
#include "base/text.h"

#include <locale.h>
#include <pwd.h>
#include <wchar.h>
#include <wctype.h>

static const char hex_digits[] = "0123456789abcdef";

static bool is_plain_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

char *text_printable(const char *text)
{
    if (is_plain_ascii(text))
        return xstrdup(text);

    const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), own = uselocale(utf8);
    char *copy = xcalloc(strlen(text) + 1, sizeof "\\xNN"), *out = copy;
    for (size_t left = strlen(text), length; left; text += length, left -= length) {
        wchar_t character;

        length = mbrtowc(&character, text, left, &(mbstate_t){0});
        if (length <= left && iswprint(character)) {
            out = mempcpy(out, text, length);
        } else {
            length = 1;
            out += sprintf(out, "\\x%02x", (uint8_t)*text);
        }
    }
    uselocale(own);
    if (utf8)
        freelocale(utf8);
    return copy;
}

void text_append_printable(UT_string *text, const char *string)
{
    AUTO_FREE char *escaped = is_plain_ascii(string) ? NULL : text_printable(string);

    text_append(text, escaped ?: string);
}

void text_append_printable_lines(UT_string *text, const char *string)
{
    AUTO_FREE char *copy = xstrdup(string);

    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        text_append_printable(text, line);
        text_append(text, "\n");
    }
}

void text_append_hex(UT_string *text, uint64_t number)
{
    const size_t size = 2 + (67 - __builtin_clzll(number | 1)) / 4;
    char *start = text_room(text, size);

    start[0] = '0';
    start[1] = 'x';
    start[size] = '\0';
    for (size_t i = size; i > 2; number >>= 4)
        start[--i] = hex_digits[number & 15];
    text->i += size;
}

size_t text_clip(const char *text, size_t most)
{
    size_t length = strnlen(text, most);

    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

void text_encode_hex(const uint8_t *bytes, size_t size, char *text)
{
    for (size_t i = 0; i < size; i++) {
        *text++ = hex_digits[bytes[i] >> 4];
        *text++ = hex_digits[bytes[i] & 15];
    }
}

static int digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    digit |= 'a' - 'A';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

bool text_decode_hex(const char *text, size_t size, uint8_t *bytes)
{
    for (size_t i = 0; i < size; i++) {
        const int high = digit_value(text[2 * i]), low = digit_value(text[2 * i + 1]);

        if (high < 0 || low < 0)
            return false;
        bytes[i] = high << 4 | low;
    }
    return true;
}

char *user_name(uid_t user)
{
    struct passwd entry, *found = NULL;
    char strings[1024];

    getpwuid_r(user, &entry, strings, sizeof strings, &found);
    return found ? text_printable(found->pw_name) : xasprintf("%u", user);
}
