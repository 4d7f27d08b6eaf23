/* Delta compression of event records. A record is packed in groups of up to 64 words: a bit mask of
 * the words that differ from the record before, and then those words. */
#include "daemon/worker/delta_pack.h"

#include <event2/buffer.h>
#include <string.h>

enum { GROUP = 64, WORD = sizeof(uint64_t) };

struct delta_pack {
    struct evbuffer *packed;
    uint64_t *pushed, *popped; /* the last record in and the last out; both start as zeros */
};

struct delta_pack *delta_pack_new(void)
{
    struct delta_pack *delta_pack = NEW(struct delta_pack);

    *delta_pack = (struct delta_pack){evbuffer_new(), xcalloc(1, EVENT_MAX), xcalloc(1, EVENT_MAX)};
    return delta_pack;
}

void delta_pack_free(struct delta_pack *delta_pack)
{
    evbuffer_free(delta_pack->packed);
    free(delta_pack->pushed);
    free(delta_pack->popped);
    free(delta_pack);
}

void delta_pack_abandon(struct delta_pack *delta_pack)
{
    evbuffer_drain(delta_pack->packed, SIZE_MAX);
}

size_t delta_pack_size(const struct delta_pack *delta_pack)
{
    return evbuffer_get_length(delta_pack->packed);
}

bool delta_pack_push(struct delta_pack *delta_pack, const struct event *event)
{
    const size_t count = event->size / WORD;

    for (size_t start = 0; start < count; start += GROUP) {
        uint64_t group[1 + GROUP], word;
        size_t used = 1;

        group[0] = 0;
        for (size_t i = start; i < MIN(count, start + GROUP); i++) {
            memcpy(&word, (const char *)event + i * WORD, WORD);
            if (word == delta_pack->pushed[i])
                continue;
            group[0] |= UINT64_C(1) << (i - start);
            group[used++] = delta_pack->pushed[i] = word;
        }
        if (evbuffer_add(delta_pack->packed, group, used * WORD))
            return false;
    }
    return true;
}

const struct event *delta_pack_pop(struct delta_pack *delta_pack)
{
    struct event head = {.size = WORD}; /* the first group holds the real size */

    if (!delta_pack_size(delta_pack))
        return NULL;
    for (size_t start = 0; start < head.size / WORD; start += GROUP) {
        uint64_t mask = 0, changed[GROUP] = {0};

        evbuffer_remove(delta_pack->packed, &mask, WORD);
        evbuffer_remove(delta_pack->packed, changed, __builtin_popcountll(mask) * WORD);
        for (const uint64_t *word = changed; mask; mask &= mask - 1)
            delta_pack->popped[start + __builtin_ctzll(mask)] = *word++;
        memcpy(&head, delta_pack->popped, sizeof head);
    }
    return (const struct event *)delta_pack->popped;
}
