/* Code that reaches its objects only through pointers. The objects all lie in one variable, so the
 * true type at any address is known. With an argument, it stops itself first. */
#include <signal.h>
#include <stddef.h>
#include <stdint.h>

#define OPAQUE __attribute__((noinline, used, visibility("default")))
#define CONTAINER(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

enum { COUNT = 6 };

struct link {
    struct link *next, *previous;
};

struct peer {
    uint32_t host;
    uint16_t port;
    unsigned is_local : 1, retries : 7;
};

struct conn {
    long id;
    struct peer peer;
    struct link queue;
    struct buffer *in, *out;
    int refs;
    union {
        double rate;
        int code;
    } last;
};

struct buffer {
    size_t used;
    short marks[COUNT];
    struct slot {
        int key, value, age;
    } slots[COUNT];
    long totals[COUNT];
};

struct timer {
    double when;
    long (*fire)(struct timer *, void *);
};

struct world {
    struct conn conns[COUNT];
    struct buffer buffers[2 * COUNT];
    struct timer timer;
    struct link waiting;
} world;

struct peer default_peer;
__thread struct timer own_timer;

OPAQUE void *hide(void *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

OPAQUE struct conn *find_conn(int index)
{
    return hide(&world.conns[index]);
}

OPAQUE void nested(struct conn *conn)
{
    conn->peer.port = 80;
}

OPAQUE size_t loaded_pair(struct conn *conn)
{
    return conn->in->used + conn->out->totals[2];
}

OPAQUE int from_call(int index)
{
    return find_conn(index)->refs;
}

OPAQUE int indexed(struct buffer *buffer, long i)
{
    return buffer->slots[i].value + (int)buffer->totals[i - 1];
}

OPAQUE int atomic(struct conn *conn)
{
    return __atomic_fetch_add(&conn->refs, 1, __ATOMIC_RELAXED);
}

OPAQUE void global(void)
{
    default_peer.host = 7;
}

OPAQUE void thread_local_timer(double when)
{
    own_timer.when = when;
}

OPAQUE double in_union(struct conn *conn)
{
    return conn->last.rate;
}

OPAQUE long either(struct conn *conn, struct buffer *buffer, int which)
{
    return ((long *)hide(which ? (void *)conn : buffer))[0];
}

OPAQUE long beyond(struct link *link)
{
    return ((long *)link)[2];
}

#ifdef __x86_64__
/* As gcc's vectoriser loads two pointers. */
OPAQUE size_t through_vector(struct conn *conn)
{
    size_t used;

    __asm__("movdqu 32(%1), %%xmm0; movhlps %%xmm0, %%xmm1; movq %%xmm1, %%rcx; mov (%%rcx), %0"
            : "=r"(used)
            : "r"(conn)
            : "xmm0", "xmm1", "rcx", "memory");
    return used;
}
#endif

/* One stack slot, and two variables in turn. */
OPAQUE long reused_slot(void)
{
    long sum = 0;
    {
        struct timer first;
        hide(&first);
        sum += (long)first.when;
    }
    {
        struct link second;
        hide(&second);
        sum += second.previous == NULL;
    }
    return sum;
}

OPAQUE long walk(struct link *head)
{
    long sum = 0;

    for (struct link *at = head->next; at != head; at = at->next) {
        struct conn *conn = CONTAINER(at, struct conn, queue);

        sum += conn->id + conn->peer.retries++;
        for (struct slot *slot = conn->in->slots; slot < conn->in->slots + COUNT; slot++)
            slot->age += slot->key;
    }
    return sum;
}

OPAQUE long on_timer(struct timer *timer, void *context)
{
    struct buffer *buffer = context;

    for (int i = 0; i < COUNT; i++)
        buffer->totals[i] += buffer->marks[i] + (long)timer->when;
    return buffer->totals[0];
}

/* More live pointers than registers, and a jump table. */
OPAQUE long dispatch(struct conn *a, struct conn *b, struct timer *timer, int rounds)
{
    struct buffer *a_in = a->in, *a_out = a->out, *b_in = b->in, *b_out = b->out;
    struct peer *near = hide(&a->peer), *far = hide(&b->peer);
    struct link *link = a->queue.next;
    long sum = 0;

    for (int i = 0; i < rounds; i++) {
        switch (i % 7) {
        case 0:
            sum += timer->fire(timer, a_in);
            break;
        case 1:
            a_out->marks[i % COUNT] = (short)near->port;
            break;
        case 2:
            b_in->slots[i % COUNT] = b_out->slots[1];
            break;
        case 3:
            far->host += b_out->used++;
            /* fall through */
        case 4:
            link = link->previous;
            break;
        case 5:
            *near = *far;
            break;
        default:
            b->last.code = a->refs + (link->next == link);
        }
        hide(NULL);
    }
    return sum;
}

int main(int argc, __attribute__((unused)) char **argv)
{
    struct link *head = hide(&world.waiting);
    struct timer *timer = hide(&world.timer);
    struct buffer *buffers = hide(world.buffers);

    if (argc > 1)
        raise(SIGSTOP);
    head->next = head->previous = head;
    timer->fire = on_timer;
    for (int i = 0; i < COUNT; i++) {
        struct conn *conn = find_conn(i);

        *conn =
            (struct conn){i, .queue = {head, head->previous}, &buffers[2 * i], &buffers[2 * i + 1]};
        head->previous = head->previous->next = &conn->queue;
        nested(conn);
        hide((void *)(loaded_pair(conn) + from_call(i) + indexed(conn->in, 2) + atomic(conn) +
                      (long)in_union(conn) + either(conn, conn->out, i % 2) +
                      beyond(&conn->queue)));
    }
    global();
    thread_local_timer(1);
    hide((void *)(walk(head) + reused_slot() + dispatch(find_conn(0), find_conn(1), timer, 30)));
    return 0;
}
