/* Text for the person who uses the debugger. It collects in a buffer, `console`, until the protocol
 * allows the server to send it. */
#pragma once

#include "client/gdb/transport.h"

/* Appends a line, made safe for a terminal. */
PRINTF_LIKE(2, 3) void console_print(UT_string *console, const char *format, ...);
/* Sends the text in `O` packets. The protocol allows those only while the debugger waits for a
 * stop or for the answer to a monitor command. */
void console_flush(UT_string *console, struct transport *transport);
/* Prints the text on standard error instead. In non-stop mode the debugger never waits for a stop.
 */
void console_divert(UT_string *console);
/* Prints `error` on standard error, unless it is NULL, and returns it. Of most failed requests,
 * gdb shows only that they failed. */
struct error *console_print_error(struct error *error);
