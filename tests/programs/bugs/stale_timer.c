/* A timer writes to a request that has been freed, and hits the new owner's callback. */
#include <stdio.h>
#include <stdlib.h>

#include "apart.h"

struct request {
    long id;
    long deadline;
    long timed_out;
};

struct listener {
    long port;
    long backlog;
    void (*accept)(long port);
};

struct request *armed;
struct listener *listener;

static void accept_one(long port)
{
    printf("%ld\n", port);
}

APART void complete(struct request *request)
{
    free(request);
}

APART void fire_timer(void)
{
    armed->timed_out = 1; /* GUILTY */
}

APART void listen_on(long port)
{
    listener = malloc(sizeof *listener);
    *listener = (struct listener){port, 16, accept_one};
}

int main(void)
{
    armed = calloc(1, sizeof *armed);
    complete(armed);
    listen_on(80);
    fire_timer();
    listener->accept(listener->port);
    return 0;
}
