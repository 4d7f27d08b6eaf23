/* The broker's end of the line to one worker. It has a thread, so that a slow request (an attach
 * that races with new threads, loading BPF, closing a uprobe) keeps nobody else waiting. */
#pragma once

#include <stdatomic.h>

#include "daemon/broker/client_state.h"

struct line {
    struct tenant *tenant; /* the thread's, once it is started */
    int requests, news, ends;
    pthread_t thread;
    bool is_started;
    atomic_bool is_over;
    struct line *prev, *next;
};

/* Appends the worker's ends of the two sockets to `far_ends`. */
MUST_USE struct error *line_new(struct ledger *ledger, const struct peer *peer,
                                struct fd_list *far_ends, struct line **line);
/* When the worker has gone and all it held is free, sets `is_over` and signals eventfd `ends`. */
MUST_USE struct error *line_start(struct line *line, int ends);
/* Asks the worker to let its targets go, and end. */
void line_dismiss(const struct line *line);
/* Stops serving it. */
void line_cut(const struct line *line);
void line_free(struct line *line);
DEFINE_CLEANUP(struct line *, line_free)
