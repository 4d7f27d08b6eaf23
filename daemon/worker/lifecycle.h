/* Begins and ends the client's attachment to a process. The worker owns each attachment. */
#pragma once

#include "daemon/worker/attachment.h"

/* Has the broker check the descriptors that show the client's right to trace the process. If they
 * are NULL, the worker opens them for `pid` itself. The process is not traced yet. */
MUST_USE struct error *attachment_open(struct worker *worker, pid_t pid,
                                       const struct fd_list *access_fds,
                                       struct attachment **process);
/* The attachment that stands for every process and the kernel. */
MUST_USE struct error *attachment_open_system_wide(struct worker *worker,
                                                   struct attachment **process);
/* For a process that we trace already, such as a new child. With `rules` it stays stopped for the
 * client. Without, the attachment is implicit: the client is not told of it. */
MUST_USE struct error *attachment_adopt(struct worker *worker, struct tracee *tracee,
                                        const struct stop_rules *rules);

/* Undoes Seize, Interrupt and Resume. The process stays traced only if a watch needs that. */
void attachment_unseize(struct attachment *process);
/* Forgets the stops that the client has not been told of, and lets go of the children in them. */
void attachment_drop_pending_stops(struct attachment *process);
/* Stops tracing the process, which stays attached. None of its watches may need tracing. */
void attachment_untrace(struct attachment *process, bool leave_stopped);

/* Ends its watches for this reason, stops tracing it, and frees the attachment. */
void attachment_close(struct attachment *process, const char *reason, bool leave_stopped);
/* The same, but the attachment becomes implicit instead if the process would run into the watches
 * of another one in the same memory. */
void attachment_dismiss(struct attachment *process);
/* Tells the client that the process has exited, and frees the attachment. `status` is the wait
 * status, or -1 if that is unknown. */
void attachment_ended(struct attachment *process, int status);
