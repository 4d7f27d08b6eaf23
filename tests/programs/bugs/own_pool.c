/* A slot goes back to the program's own pool while a subscriber still points to it. */
#include <string.h>

#include "apart.h"

union slot {
    union slot *next;
    char bytes[32];
};

struct topic {
    long id;
    const long *counter;
};

union slot slots[8], *free_slots;
size_t used;
struct topic *subscribed;
long published;

APART void *pool_get(size_t size)
{
    union slot *slot = free_slots;

    if (size > sizeof *slot)
        return NULL;
    if (!slot)
        return &slots[used++];
    free_slots = slot->next;
    return slot;
}

APART void pool_put(void *block)
{
    ((union slot *)block)->next = free_slots;
    free_slots = block;
}

APART void delete_topic(struct topic *topic)
{
    pool_put(topic); /* GUILTY */
    published = 0;
}

APART long poll_topic(void)
{
    return *subscribed->counter;
}

int main(void)
{
    subscribed = pool_get(sizeof *subscribed);
    *subscribed = (struct topic){1, &published};
    delete_topic(subscribed);
    strcpy(pool_get(24), "a message for nobody");
    return poll_topic() != 0;
}
