/* The queue of event records that the client has not read yet. */
#include "daemon/worker/queue.h"

#include <errno.h>
#include <event2/buffer.h>
#include <malloc.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "daemon/ipc/broker_request.h"
#include "daemon/ipc/hit_filter.h"
#include "daemon/worker/delta_pack.h"

#define REFUSAL_LASTS (100 * MILLISECOND)

enum {
    SOCKET_BUFFER = 4 << 20,
    FINAL_WAIT_MS = 1000,
    /* How much every client may queue without asking the broker. Records that must not be lost may
     * take as much again. */
    ALLOWANCE = 8 << 20,
    READY_MAX = 16 << 20, /* records beyond this are compressed */
    REFILL_SIZE = 256 << 10,
    RESERVATION_STEP = 32 << 20,
};

struct queue {
    struct event_base *loop;
    int broker;
    size_t reserved; /* how much of the user's memory quota we hold */
    uint64_t refused_at;
    struct evbuffer *delayed, *ready;
    struct delta_pack *delta_pack; /* the records that come after `ready` */
    struct source *release, *reader;
    bool is_socket, has_failed;
    source_callback *catch_up;
    bool (*has_raced)(void *context, const struct hit_event *hit);
    void *context;
};

static struct event *first_record(struct evbuffer *records)
{
    struct event head;

    if (evbuffer_copyout(records, &head, sizeof head) != sizeof head)
        return NULL;
    return (struct event *)evbuffer_pullup(records, head.size);
}

static bool may_race(const struct event *event)
{
    return event->type == EVENT_HIT && (((const struct hit_event *)event)->flags & HIT_THREADED);
}

void queue_wake_reader(const struct queue *queue)
{
    if (queue->reader && (evbuffer_get_length(queue->ready) || delta_pack_size(queue->delta_pack)))
        source_start(queue->reader, 0);
}

/* Memory has run out. The event stream ends here, so that it has no gap, and the memory that this
 * frees lets the worker restore its targets. */
static void fail(struct queue *queue)
{
    queue->has_failed = true;
    delta_pack_abandon(queue->delta_pack);
    loop_quit(queue->loop);
}

static void append(struct queue *queue, struct evbuffer *records, const struct event *event)
{
    if (!queue->has_failed && evbuffer_add(records, event, event->size))
        fail(queue);
}

static void add_ready(struct queue *queue, const struct event *event)
{
    if (!delta_pack_size(queue->delta_pack) && evbuffer_get_length(queue->ready) <= READY_MAX)
        append(queue, queue->ready, event);
    else if (!queue->has_failed && !delta_pack_push(queue->delta_pack, event))
        fail(queue);
}

/* Unpacks a little at a time, so that the records are still in the CPU's cache when they are
 * sent. */
static size_t refill_ready(struct queue *queue)
{
    for (const struct event *event; evbuffer_get_length(queue->ready) < REFILL_SIZE &&
                                    (event = delta_pack_pop(queue->delta_pack));)
        append(queue, queue->ready, event);
    return evbuffer_get_length(queue->ready);
}

static void release(struct queue *queue, uint64_t time)
{
    for (struct event *event; (event = first_record(queue->delayed));) {
        struct hit_event *hit = (struct hit_event *)event;

        if (may_race(event)) {
            if (event->time > time) {
                source_start(queue->release, MAX(event->time - time, MILLISECOND));
                break;
            }
            hit->flags &= ~HIT_THREADED;
            hit->flags |= queue->has_raced(queue->context, hit) ? HIT_UNCERTAIN : 0;
        }
        add_ready(queue, event);
        evbuffer_drain(queue->delayed, event->size);
    }
    queue_wake_reader(queue);
}

static void on_release(void *context)
{
    struct queue *queue = context;
    const uint64_t now = clock_now();

    queue->catch_up(queue->context);
    release(queue, now - RACE_WINDOW_NS);
}

bool queue_is_delaying(const struct queue *queue)
{
    return evbuffer_get_length(queue->delayed);
}

void queue_release_all(struct queue *queue)
{
    release(queue, UINT64_MAX);
}

struct queue *queue_new(struct event_base *loop, int broker, source_callback *catch_up,
                        bool (*has_raced)(void *context, const struct hit_event *hit),
                        void *context)
{
    struct queue *queue = NEW(struct queue);

    /* Otherwise malloc shrinks and grows the heap with each burst of hits, and page faults take
     * half the time. */
    mallopt(M_TRIM_THRESHOLD, ALLOWANCE);
    mallopt(M_TOP_PAD, REFILL_SIZE * 4);
    *queue = (struct queue){.loop = loop,
                            .broker = broker,
                            .delayed = evbuffer_new(),
                            .ready = evbuffer_new(),
                            .delta_pack = delta_pack_new(),
                            .release = source_timer(loop, on_release, queue),
                            .catch_up = catch_up,
                            .has_raced = has_raced,
                            .context = context};
    return queue;
}

/* True if the socket is full, and more is waiting. */
static bool write_ready(struct queue *queue)
{
    while (refill_ready(queue))
        if (evbuffer_write(queue->ready, source_fd(queue->reader)) < 0)
            return errno == EAGAIN;
    return false;
}

void queue_free(struct queue *queue)
{
    struct pollfd reader = {.fd = queue->reader ? source_fd(queue->reader) : -1, .events = POLLOUT};

    while (reader.fd >= 0 && write_ready(queue) && poll(&reader, 1, FINAL_WAIT_MS) > 0)
        continue;
    source_free(queue->release);
    source_free(queue->reader);
    evbuffer_free(queue->delayed);
    evbuffer_free(queue->ready);
    delta_pack_free(queue->delta_pack);
    free(queue);
}

size_t queue_size(const struct queue *queue)
{
    return evbuffer_get_length(queue->delayed) + evbuffer_get_length(queue->ready) +
           delta_pack_size(queue->delta_pack);
}

static bool reserve(struct queue *queue, size_t size)
{
    AUTO(error_free)
    struct error *refusal = broker_call(
        queue->broker, &(struct broker_request){BROKER_RESERVE, .size = size}, NULL, NULL, NULL);

    if (refusal)
        queue->refused_at = clock_now();
    else
        queue->reserved = size;
    return !refusal;
}

static bool has_room(struct queue *queue, bool may_be_lost)
{
    const size_t size = queue_size(queue), factor = may_be_lost ? 1 : 2;

    if (size > factor * QUEUE_MAX)
        return false;
    return size <= queue->reserved + factor * ALLOWANCE ||
           (clock_now() - queue->refused_at > REFUSAL_LASTS &&
            reserve(queue, queue->reserved + RESERVATION_STEP));
}

static void return_room(struct queue *queue)
{
    if (queue->reserved && queue_size(queue) < ALLOWANCE)
        reserve(queue, 0);
}

bool queue_add(struct queue *queue, const struct event *event)
{
    const bool is_first_kept = !queue_is_delaying(queue);
    const bool may_be_lost =
        event->type == EVENT_HIT && !(((const struct hit_event *)event)->flags & HIT_STOPS);

    if (!has_room(queue, may_be_lost)) {
        if (!may_be_lost)
            loop_quit(queue->loop);
        return false;
    }
    if (is_first_kept && !may_race(event)) {
        add_ready(queue, event);
        /* A debugger is waiting for this stop, and no event follows until it has seen it. So it is
         * sent now. */
        if (event->type == EVENT_STOP && queue->is_socket)
            write_ready(queue);
        queue_wake_reader(queue);
        return true;
    }
    if (is_first_kept)
        source_start(queue->release, RACE_WINDOW_NS);
    append(queue, queue->delayed, event);
    return true;
}

bool queue_has_socket(const struct queue *queue)
{
    return queue->is_socket;
}

static void on_writable(void *context)
{
    struct queue *queue = context;

    if (write_ready(queue))
        queue_wake_reader(queue);
    else
        while (refill_ready(queue))
            /* Records are left only if the client has stopped reading. */
            evbuffer_drain(queue->ready, SIZE_MAX);
    return_room(queue);
}

void queue_write_to(struct queue *queue, int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER}, sizeof(int));
    queue->is_socket = true;
    source_free(queue->reader);
    queue->reader = source_writable(queue->loop, socket, on_writable, queue);
    queue_wake_reader(queue);
}

void queue_notify(struct queue *queue, source_callback *on_ready, void *context)
{
    source_free(queue->reader);
    queue->reader = source_timer(queue->loop, on_ready, context);
    queue_wake_reader(queue);
}

const struct event *queue_peek(struct queue *queue)
{
    refill_ready(queue);
    return first_record(queue->ready);
}

void queue_drop(struct queue *queue)
{
    evbuffer_drain(queue->ready, queue_peek(queue)->size);
    return_room(queue);
}
