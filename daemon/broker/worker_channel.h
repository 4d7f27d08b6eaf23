/* The broker's end of the line to one worker. It has a thread, so that a slow request (an attach
 * that races with new threads, loading BPF, closing a uprobe) keeps nobody else waiting. */
#pragma once

#include <stdatomic.h>

#include "daemon/broker/client_state.h"

struct worker_channel {
    struct client_state *tenant; /* the thread's, once it is started */
    int requests, notification, ends;
    pthread_t thread;
    bool is_started;
    atomic_bool is_over;
    struct worker_channel *prev, *next;
};

/* Appends the worker's ends of the two sockets to `far_ends`. */
MUST_USE struct error *worker_channel_new(struct registry *registry, const struct peer *peer,
                                          struct fd_list *far_ends, struct worker_channel **line);
/* When the worker has gone and all it held is free, sets `is_over` and signals eventfd `ends`. */
MUST_USE struct error *worker_channel_start(struct worker_channel *line, int ends);
/* Asks the worker to let its targets go, and end. */
void worker_channel_dismiss(const struct worker_channel *line);
/* Stops serving it. */
void worker_channel_cut(const struct worker_channel *line);
void worker_channel_free(struct worker_channel *line);
DEFINE_CLEANUP(struct worker_channel *, worker_channel_free)
