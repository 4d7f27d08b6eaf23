/* A packed record is groups of up to 64 words: a mask, and then the words that its bits name. */
#include "daemon/worker/delta_pack.h"

#include <event2/buffer.h>
#include <string.h>

enum { GROUP = 64, WORD = sizeof(uint64_t) };

struct backlog {
    struct evbuffer *packed;
    uint64_t *pushed, *popped; /* each starts as zeros, and they change in the same way */
};

struct backlog *backlog_new(void)
{
    struct backlog *backlog = NEW(struct backlog);

    *backlog = (struct backlog){evbuffer_new(), xcalloc(1, EVENT_MAX), xcalloc(1, EVENT_MAX)};
    return backlog;
}

void backlog_free(struct backlog *backlog)
{
    evbuffer_free(backlog->packed);
    free(backlog->pushed);
    free(backlog->popped);
    free(backlog);
}

void backlog_abandon(struct backlog *backlog)
{
    evbuffer_drain(backlog->packed, SIZE_MAX);
}

size_t backlog_size(const struct backlog *backlog)
{
    return evbuffer_get_length(backlog->packed);
}

bool backlog_push(struct backlog *backlog, const struct event *event)
{
    const size_t count = event->size / WORD;

    for (size_t start = 0; start < count; start += GROUP) {
        uint64_t group[1 + GROUP], word;
        size_t used = 1;

        group[0] = 0;
        for (size_t i = start; i < MIN(count, start + GROUP); i++) {
            memcpy(&word, (const char *)event + i * WORD, WORD);
            if (word == backlog->pushed[i])
                continue;
            group[0] |= UINT64_C(1) << (i - start);
            group[used++] = backlog->pushed[i] = word;
        }
        if (evbuffer_add(backlog->packed, group, used * WORD))
            return false;
    }
    return true;
}

const struct event *backlog_pop(struct backlog *backlog)
{
    struct event head = {.size = WORD}; /* until the first group has given it */

    if (!backlog_size(backlog))
        return NULL;
    for (size_t start = 0; start < head.size / WORD; start += GROUP) {
        uint64_t mask = 0, changed[GROUP] = {0};

        evbuffer_remove(backlog->packed, &mask, WORD);
        evbuffer_remove(backlog->packed, changed, __builtin_popcountll(mask) * WORD);
        for (const uint64_t *word = changed; mask; mask &= mask - 1)
            backlog->popped[start + __builtin_ctzll(mask)] = *word++;
        memcpy(&head, backlog->popped, sizeof head);
    }
    return (const struct event *)backlog->popped;
}
