/* The library's entry point. A session is one connection to a daemon, with its processes, its
 * watches, and the front end's handlers for what happens to them.
 *
 * Poll session_fd, and call session_dispatch when it is readable:
 *
 *     session_open(&settings, &handlers, context, &session);
 *     process_launch(session, &launch, &process);      or process_attach
 *     watch_add(process, "cfg.limit", &how, &watch);
 *     process_start(process);
 *
 * Every call waits for the daemon's reply, but never for the target. A handler may call
 * anything but session_dispatch, session_wait, session_free and process_launch; only the `stop`
 * handler may call process_detach and watch_free.
 * A handler's arguments are valid only until it returns. */
#pragma once

#include "client/lib/hit/hit.h"
#include "client/lib/target/context.h"
#include "client/lib/target/pidof.h"
#include "client/lib/target/process.h"
#include "client/lib/watch/watch.h"

/* The caller frees `*session`. The strings of `settings` are not copied, and must outlive it. */
MUST_USE struct error *session_open(const struct session_settings *settings,
                                    const struct session_handlers *handlers, void *context,
                                    struct session **session);
/* Detaches from every process, which runs on as before, even if the daemon has died. Do not call it
 * from a handler. */
void session_detach(struct session *session);
/* Detaches from every process, and frees the session with all its watches. Accepts NULL. */
void session_free(struct session *session);
DEFINE_CLEANUP(struct session *, session_free)

/* Starts a child, and returns with it stopped before its first instruction. The caller reaps it. If
 * the exec fails, the code is ERROR_NOT_FOUND for a missing program and ERROR_INVALID for any other
 * cause. Events of the session's other processes are handled meanwhile. */
MUST_USE struct error *process_launch(struct session *session, const struct launch *launch,
                                      struct process **process);

/* Ends the process's watches and frees it, even on failure. Records that have not been read yet are
 * dropped. For exact counts, first call watch_end and wait for watch_is_over. */
MUST_USE struct error *process_detach(struct process *process, bool leave_stopped);

int session_fd(const struct session *session);
/* Whether a thread could reach an internal breakpoint or a fork, and would then stay stopped until
 * the next session_dispatch. If so, the front end must not block for long. */
bool session_holds_threads(const struct session *session);
/* Handles the events that have arrived, without waiting. After an error, only session_free may be
 * called. */
MUST_USE struct error *session_dispatch(struct session *session);
/* Waits until events arrive, and handles them. */
MUST_USE struct error *session_wait(struct session *session);
