/* One variable of each kind. It waits in inner(), called by outer(), until its input ends. */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KEPT __attribute__((used))
#define NOT_INLINED __attribute__((noinline))

enum state { IDLE, BUSY, FAILED = -2 };
enum mode { MODE_READ = 1, MODE_WRITE = 2, MODE_APPEND = 8 };

typedef struct peer {
    uint16_t port;
    char host[12];
} peer_t;

struct conn {
    long refs;
    peer_t peer;
    struct conn *next;
    union {
        int fd;
        struct {
            short low, high;
        };
    };
    unsigned ready : 1, level : 3;
    int delta : 5;
    enum state state;
    double load;
    const char *name;
    struct hidden *hidden;
    int (*callback)(int);
};

struct __attribute__((packed)) odd {
    char first;
    uint64_t wide : 60;
    int after;
};

struct packet {
    int length;
    char data[];
};

int other_count(int by);
extern struct hidden *const other_hidden;

KEPT struct conn second = {.refs = 2, .peer = {81, "b"}, .state = FAILED};
KEPT struct conn first = {1, {80, "alpha"}, &second, {0x20001}, 1, 5, -3, BUSY, 2.5, "first"};
KEPT struct conn *current = &first, *nothing, *wild = (struct conn *)0x100000;
KEPT struct odd odd = {'x', 0xfedcba987654321, -7};
KEPT int table[4] = {10, 20, 30, 40}, grid[2][3] = {{1, 2, 3}, {4, 5, 6}}, position = 2;
KEPT char text[16] = "a\"b\n\033";
KEPT enum mode mode = MODE_READ | MODE_APPEND;
KEPT float ratio = 0.1f;
KEPT bool flag = true;
KEPT signed char tiny = -128;
KEPT uint64_t huge = UINT64_MAX;
KEPT struct packet *packet;
KEPT static int limit = 100;
KEPT __thread long own = 41;
KEPT __thread struct peer own_peer __attribute__((aligned(64))) = {443, "tls"};

static NOT_INLINED void hold(void *used)
{
    char byte;

    errno = ENOTTY;
    if (write(1, "\n", 1) == 1 && read(0, &byte, 1) == 1)
        printf("%p", used);
}

static NOT_INLINED long inner(struct conn *conn, int depth, enum state state)
{
    KEPT static int calls = 6;
    volatile long total = depth * 2;
    struct peer copy = conn->peer;
    char sized[depth];
    const int dropped = getpid();

    __asm__ volatile("" : : "r"(&calls), "r"(&copy) : "memory");
    calls += dropped > 0;
    for (int i = 0; i < depth; i++)
        sized[i] = (char)('a' + i);
    {
        volatile int limit = 7;

        hold(sized);
        total += limit;
    }
    return total + conn->refs + depth + state + copy.port;
}

static NOT_INLINED long outer(int depth, int unused)
{
    volatile int marker = unused;

    return inner(current, depth, current->state) + marker;
}

int main(int argc, char **argv)
{
    packet = calloc(1, 64);
    packet->data[5] = 'z';
    first.hidden = other_hidden;
    first.callback = other_count;
    if (argc > 1)
        ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "plugin_use"))();
    return outer(first.callback(position) - 5, table[argc > 9]) == 0;
}
