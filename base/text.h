/* Bytes as text. */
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

/* A copy that is UTF-8 and safe for a terminal: control characters and stray bytes become \xNN. */
NEVER_NULL char *text_printable(const char *text);

/* Two digits a byte, with no terminator. */
void text_encode_hex(const uint8_t *bytes, size_t size, char *text);
bool text_decode_hex(const char *text, size_t size, uint8_t *bytes);

/* Printable; the number where there is no name. */
NEVER_NULL char *user_name(uid_t user);
