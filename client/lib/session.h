/* What a front end stands on: one connection, its processes and watches, and handlers for what
 * happens to them. Poll session_fd, and call session_dispatch when it is readable:
 *
 *     session_open(&settings, &handlers, context, &session);
 *     process_launch(session, &launch, &process);      or process_attach
 *     watch_add(process, "cfg.limit", &how, &watch);
 *     process_start(process);
 *
 * Every call waits for the daemon's reply, which does not depend on the target. A handler may call
 * anything but session_dispatch, session_wait, session_free and process_launch; only the `stop`
 * handler may call process_detach and watch_free.
 * What a handler is given lasts until it returns. */
#pragma once

#include "client/lib/hit/hit.h"
#include "client/lib/target/context.h"
#include "client/lib/target/pidof.h"
#include "client/lib/target/process.h"
#include "client/lib/watch/watch.h"

/* The strings of `settings` must outlive the session. */
MUST_USE struct error *session_open(const struct session_settings *settings,
                                    const struct session_handlers *handlers, void *context,
                                    struct session **session);
/* Every process runs on as it was, even if the daemon has died. Not from a handler. */
void session_detach(struct session *session);
/* It detaches first. */
void session_free(struct session *session);
DEFINE_CLEANUP(struct session *, session_free)

/* Starts a child, and returns with it held before its first instruction. The caller reaps it.
 * If the exec fails, the code is ERROR_NOT_FOUND for a missing program and ERROR_INVALID for any
 * other cause. Events of the session's other processes are handled meanwhile. */
MUST_USE struct error *process_launch(struct session *session, const struct launch *launch,
                                      struct process **process);

/* Ends its watches and frees it, even on failure. Records that are still on their way are dropped:
 * for exact counts, first use watch_end and wait for watch_is_over. */
MUST_USE struct error *process_detach(struct process *process, bool leave_stopped);

int session_fd(const struct session *session);
/* Whether a thread may get to one of the library's own stops, and wait there for session_dispatch.
 */
bool session_holds_threads(const struct session *session);
/* Handles what has come, without waiting. After an error, only session_free is of use. */
MUST_USE struct error *session_dispatch(struct session *session);
/* Waits until something comes, and handles it. */
MUST_USE struct error *session_wait(struct session *session);
