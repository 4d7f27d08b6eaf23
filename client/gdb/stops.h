/* Telling the debugger why everything has stopped. */
#pragma once

#include "client/gdb/server.h"

void put_thread_id(const struct server *server, UT_string *data, pid_t pid, pid_t tid);
/* "TSIGNAL", with the thread and its most wanted registers. */
void put_thread_stop(const struct server *server, UT_string *data, struct inferior *inferior,
                     pid_t tid, int remote_signal);

/* Follows that. Returns the point's watch if gdb takes the stop to have come before the access, and
 * otherwise 0. */
uint32_t put_watch_reason(const struct server *server, UT_string *data, struct inferior *inferior,
                          pid_t tid, const struct z_point *point);

/* Sets `last_stop` for a process that has just been started or attached to. */
void stops_describe_start(struct server *server, struct inferior *inferior);
/* Sets it for a process's news. One that has ended is freed. */
void stops_describe(struct server *server, struct inferior *inferior);
/* Whether its news is a hit of a point that the debugger has taken out since. */
bool stops_is_stale(const struct inferior *inferior);
/* If the debugger is waiting and a process that it resumed has stopped, holds all and answers. */
MUST_USE struct error *stops_poll(struct server *server);
/* Ctrl-C. The program gets no signal. If nothing runs, the next resumption stops at once. */
void stops_interrupt(struct server *server);
