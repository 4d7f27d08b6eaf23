/* Non-stop mode: a thread that stops stays so alone, and the debugger hears of it by notification.
 */
#pragma once

#include "client/gdb/server.h"

/* Enters or leaves the mode. Every thread starts out stopped. */
MUST_USE struct error *nonstop_set(struct server *server, bool is_on);
/* For a process that the debugger has just started, and takes to be stopped. */
void nonstop_stop_all(struct inferior *inferior);

/* Carries out a vCont, whose reply is only OK. */
MUST_USE struct error *nonstop_resume(struct server *server, const UT_array *vconts);
/* Stops one thread that runs, as Ctrl-C. */
MUST_USE struct error *nonstop_interrupt(struct server *server);
/* Tells of what has stopped, and lets the rest run again. Call it before each wait. */
MUST_USE struct error *nonstop_poll(struct server *server);

/* These append the reply to `?` and to vStopped. */
MUST_USE struct error *nonstop_list_stopped(struct server *server, UT_string *reply);
void nonstop_next_stop(struct server *server, UT_string *reply);
