/* A shallow copy makes two messages own one large payload. */
#include <stdlib.h>

#include "apart.h"

struct message {
    size_t size;
    char *payload;
};

struct message outbox, retry;
int sent;

APART void compose(struct message *message, size_t size)
{
    message->size = size;
    message->payload = calloc(1, size);
}

APART void send_message(struct message *message)
{
    free(message->payload); /* GUILTY */
    sent++;
}

APART void give_up(struct message *message)
{
    free(message->payload);
    message->payload = NULL;
}

int main(void)
{
    static struct message other;

    compose(&outbox, 4000);
    compose(&other, 100);
    retry = outbox;
    send_message(&outbox);
    give_up(&retry);
    return 0;
}
