/* Telling the debugger why everything has stopped. */
#pragma once

#include "client/gdb/server.h"

void put_thread_id(const struct server *server, UT_string *data, pid_t pid, pid_t tid);
/* "TSIGNAL", with the thread and its most wanted registers. */
void put_thread_stop(const struct server *server, UT_string *data, struct inferior *inferior,
                     pid_t tid, int remote_signal);

/* Sets `last_stop` for a process that has just been started or attached to. */
void stops_describe_start(struct server *server, struct inferior *inferior);
/* Holds every process, and answers the debugger's wait with this one's stop. */
MUST_USE struct error *stops_report(struct server *server, struct inferior *inferior);
/* Does so if the debugger is waiting, and a process that it resumed has stopped. */
MUST_USE struct error *stops_poll(struct server *server);
/* Ctrl-C. The program gets no signal. If nothing runs, the next resumption stops at once. */
void stops_interrupt(struct server *server);
