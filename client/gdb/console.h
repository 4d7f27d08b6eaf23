/* Text for the debugger's user: monitor commands' answers, and what their watches report. */
#pragma once

#include "client/gdb/watches.h"

/* Adds one line, made safe for a terminal. */
PRINTF_LIKE(2, 3) void console_print(struct server *server, const char *format, ...);
/* The protocol allows it only while the debugger waits for a stop, or for a command's answer. */
void console_flush(struct server *server);
/* For non-stop mode, which has no such wait: prints it on standard error. */
void console_divert(struct server *server);

void console_state(struct server *server, const struct named_watch *named);

/* Session handlers. */
void console_hit(void *context, const struct hit *hit);
void console_tally(void *context, const struct watch *watch, const struct tally *tally);
void console_change(void *context, const struct watch_change *change);
void console_notice(void *context, const struct watch *watch, const char *message);
