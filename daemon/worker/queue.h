/* The records that the client has not read yet. A slow reader costs memory, never the target's
 * time. */
#pragma once

#include "daemon/ipc/loop.h"
#include "proto/event.h"

enum { QUEUE_MAX = 512 << 20 };

struct queue;

/* A hit that may have raced is kept back for RACE_WINDOW_NS, and then `has_raced` is asked. Before
 * that, `catch_up` judges the traps that are waiting. */
struct queue *queue_new(struct event_base *loop, int broker, source_callback *catch_up,
                        bool (*has_raced)(void *context, const struct hit_event *hit),
                        void *context);
/* First gives a client that still reads a moment to take the rest. */
void queue_free(struct queue *queue);

/* False for a hit when QUEUE_MAX bytes are waiting, or the user's quota is used up. A record that
 * may not be lost ends the connection if there is no room for it. */
bool queue_add(struct queue *queue, const struct event *event);
void queue_release_all(struct queue *queue);
size_t queue_size(const struct queue *queue);

/* The two ways out. Either it writes to a socket, which it takes over for good, or it calls
 * `on_ready`, and is read by queue_peek and queue_drop. */
bool queue_has_socket(const struct queue *queue);
void queue_write_to(struct queue *queue, int socket);
void queue_notify(struct queue *queue, source_callback *on_ready, void *context);
const struct event *queue_peek(struct queue *queue);
void queue_drop(struct queue *queue);
