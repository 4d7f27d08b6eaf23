/* gdb's non-stop mode: one thread stops while the others run, and the stop is sent as a
 * notification. */
#pragma once

#include "client/gdb/server.h"

/* Enters or leaves the mode. Every thread starts out stopped. */
MUST_USE struct error *nonstop_set(struct server *server, bool is_on);
/* Marks all threads as stopped, in a process that the debugger has just started. */
void nonstop_stop_all(struct inferior *inferior);

/* Carries out a vCont packet. `vconts` is an array of struct vcont_action. */
MUST_USE struct error *nonstop_resume(struct server *server, const UT_array *vconts);
/* Stops one running thread, for Ctrl-C. */
MUST_USE struct error *nonstop_interrupt(struct server *server);
/* Reports new stops, and resumes the other threads. Call it before each wait for input. */
MUST_USE struct error *nonstop_poll(struct server *server);

/* These append the replies to `?` and to vStopped. */
MUST_USE struct error *nonstop_list_stopped(struct server *server, UT_string *reply);
void nonstop_next_stop(struct server *server, UT_string *reply);
