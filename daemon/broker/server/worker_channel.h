/* A worker channel is the broker's end of the two sockets to one worker. Each has its own thread,
 * so that a slow request, such as loading BPF or arming a busy process, delays no other client. */
#pragma once

#include <stdatomic.h>

#include "daemon/broker/client_state.h"

struct worker_channel {
    struct client_state *client; /* owned by the thread, once that has started */
    int requests, notification, ends;
    pthread_t thread;
    bool is_started;
    atomic_bool is_over;
    struct worker_channel *prev, *next;
};

/* Appends the worker's ends of the two sockets to `far_ends`. */
MUST_USE struct error *worker_channel_new(struct registry *registry, const struct peer *peer,
                                          struct fd_list *far_ends,
                                          struct worker_channel **channel);
/* Starts the thread. When the worker has gone and its resources are freed, the thread sets
 * `is_over` and signals the eventfd `ends`. */
MUST_USE struct error *worker_channel_start(struct worker_channel *channel, int ends);
/* Asks the worker to detach from its targets and exit. */
void worker_channel_request_exit(const struct worker_channel *channel);
/* Stops serving the worker's requests, which ends the thread. */
void worker_channel_stop_serving(const struct worker_channel *channel);
/* Waits for the thread to end. Accepts NULL. */
void worker_channel_free(struct worker_channel *channel);
DEFINE_CLEANUP(struct worker_channel *, worker_channel_free)
