/* The queue of event records that the client has not read yet. A slow client costs the worker
 * memory, but never slows the target. */
#pragma once

#include "daemon/ipc/loop.h"
#include "proto/event.h"

enum { QUEUE_MAX = 512 << 20 };

struct queue;

/* A hit whose values another thread may have changed is delayed for RACE_WINDOW_NS. Then `catch_up`
 * is called to handle the traps that have come meanwhile, and `has_raced` says whether to mark the
 * hit as uncertain. */
struct queue *queue_new(struct event_base *loop, int broker, source_callback *catch_up,
                        bool (*has_raced)(void *context, const struct hit_event *hit),
                        void *context);
/* Before freeing the queue, it gives a client that is still reading a moment to take the rest. */
void queue_free(struct queue *queue);

/* Adds a copy of the record. For a hit it returns false if QUEUE_MAX bytes are waiting or the
 * user's quota is used up. Any other record must not be lost, so the connection ends if there is no
 * room for it. */
bool queue_add(struct queue *queue, const struct event *event);
bool queue_is_delaying(const struct queue *queue);
/* Ends the delay of every hit that is waiting for a race to show. */
void queue_release_all(struct queue *queue);
size_t queue_size(const struct queue *queue);

/* A queue is read in one of two ways. With queue_write_to it takes over a socket for good, and
 * writes the records there. With queue_notify it calls `on_ready`, which reads them by queue_peek
 * and queue_drop. */
bool queue_has_socket(const struct queue *queue);
void queue_write_to(struct queue *queue, int socket);
void queue_notify(struct queue *queue, source_callback *on_ready, void *context);
/* Has `on_ready` called again soon, if any record is left. */
void queue_wake_reader(const struct queue *queue);
const struct event *queue_peek(struct queue *queue);
void queue_drop(struct queue *queue);
