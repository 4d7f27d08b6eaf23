/* Builds text in a UT_string, and makes arbitrary bytes safe to print. The caller frees the strings
 * that these functions return. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <utstring.h>

#include "base/memory.h"

/* Declares an empty UT_string that is freed with its scope. */
#define AUTO_TEXT(name)                                                                            \
    __attribute__((cleanup(text_done))) UT_string name;                                            \
    utstring_init(&(name))

static inline void text_done(UT_string *text)
{
    utstring_done(text);
}

/* Makes room for `size` more bytes and a NUL, and returns where they go. The buffer grows
 * geometrically, which utstring's own functions do not do. */
static inline char *text_room(UT_string *text, size_t size)
{
    if (text->n - text->i <= size)
        utstring_reserve(text, text->n + size);
    return text->d + text->i;
}

static inline void text_append_bytes(UT_string *text, const char *bytes, size_t size)
{
    *(char *)mempcpy(text_room(text, size), bytes, size) = '\0';
    text->i += size;
}

static inline void text_append(UT_string *text, const char *string)
{
    text_append_bytes(text, string, strlen(string));
}

/* Appends "0x" and the number in hex. It is much faster than printf. */
void text_append_hex(UT_string *text, uint64_t number);
/* Appends `string` as text_printable would return it. */
void text_append_printable(UT_string *text, const char *string);
/* The same, but it keeps newlines, and adds one at the end. */
void text_append_printable_lines(UT_string *text, const char *string);

/* The length of the longest prefix that has at most `most` bytes and splits no UTF-8 character. */
size_t text_clip(const char *text, size_t most);

/* A copy that is UTF-8 and safe for a terminal: control characters and stray bytes become \xNN. */
NEVER_NULL char *text_printable(const char *text);

/* These use two hex digits for each of `size` bytes, with no terminator. */
void text_encode_hex(const uint8_t *bytes, size_t size, char *text);
bool text_decode_hex(const char *text, size_t size, uint8_t *bytes);

/* Returns the user's name, safe to print, or the uid as text if there is no name. */
NEVER_NULL char *user_name(uid_t user);
