/* Stop replies, which tell the debugger why a process has stopped. */
#pragma once

#include "client/gdb/server.h"

void put_thread_id(const struct server *server, UT_string *data, pid_t pid, pid_t tid);
/* Appends a `T` reply: the signal, the thread, and the registers that the debugger needs first. */
void put_thread_stop(const struct server *server, UT_string *data, struct inferior *inferior,
                     pid_t tid, int remote_signal);

/* Appends the watchpoint's stop reason to that reply. Returns the watch's id if gdb believes that
 * the stop came before the access, and otherwise 0. */
uint32_t put_watch_reason(const struct server *server, UT_string *data, struct inferior *inferior,
                          pid_t tid, const struct z_point *point);

/* Sets `last_stop` for a process that has just been started or attached to. */
void stops_describe_start(struct server *server, struct inferior *inferior);
/* Sets `last_stop` for the process's unreported stop. If the process has ended, frees the
 * inferior. */
void stops_describe(struct server *server, struct inferior *inferior);
/* Whether the process stopped at a breakpoint or watchpoint that the debugger has since removed. */
bool stops_is_stale(const struct inferior *inferior);
/* If the debugger is waiting and a process that it resumed has stopped, stops all the others and
 * sends the stop reply. */
MUST_USE struct error *stops_poll(struct server *server);
/* Handles Ctrl-C. The program gets no signal. If nothing is running, the next resume stops at
 * once. */
void stops_interrupt(struct server *server);
