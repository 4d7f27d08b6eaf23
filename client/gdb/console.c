/* Collects text for the debugger's console, and sends it in `O` packets. */
#include "client/gdb/console.h"

#include <stdio.h>

enum { CHUNK = 4096 };

void console_print(UT_string *console, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    text_append_printable_lines(console, text);
}

void console_flush(UT_string *console, struct transport *transport)
{
    const size_t size = utstring_len(console);

    for (size_t at = 0; at < size; at += CHUNK) {
        AUTO_TEXT(packet);

        text_append(&packet, "O");
        put_hex_bytes(&packet, utstring_body(console) + at, MIN(CHUNK, size - at));
        transport_send(transport, utstring_body(&packet), utstring_len(&packet));
    }
    utstring_clear(console);
}

struct error *console_print_error(struct error *error)
{
    if (error)
        fprintf(stderr, "debugd-gdbserver: %s\n", error->message);
    return error;
}

void console_divert(UT_string *console)
{
    fputs(utstring_body(console), stderr);
    utstring_clear(console);
}
