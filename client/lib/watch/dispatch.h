/* Turns the daemon's records about one of its watches into calls of the front end's handlers. For
 * the library's own use. */
#pragma once

#include "client/lib/watch/remote_watch.h"

/* Takes any record but a stop. After the watch's last record, `remote` has been freed. */
void dispatch_event(struct remote_watch *remote, const struct event *event);

/* Call when a hit has stopped thread `tid`. Returns whether the front end was shown that hit. */
bool dispatch_stop(struct remote_watch *remote, pid_t tid);
