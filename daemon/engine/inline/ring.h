/* Reads the records of patched stores, and turns them into the usual hits. The target can write
 * anything into the ring, so every field is copied and checked before it is used. */
#pragma once

#include "daemon/engine/inline/region.h"

struct ring_reader;

/* The reader borrows the region. */
struct ring_reader *ring_reader_new(const struct region *region);
void ring_reader_free(struct ring_reader *reader);

/* Only the threads that were added can have hits. Drain the ring before removing one. */
void ring_reader_add_thread(struct ring_reader *reader, pid_t tid);
void ring_reader_remove_thread(struct ring_reader *reader, pid_t tid);
/* Reads its name for the last time. */
void ring_reader_name_thread(struct ring_reader *reader, pid_t tid);

enum ring_state {
    RING_IDLE,
    RING_ACTIVE,
    RING_BEHIND,  /* it should be read again at once */
    RING_DAMAGED, /* nothing more is read */
};

/* Delivers the hits of the other engines, and a batch of those in the ring. While the client lags,
 * the batch is small, so that the target waits as it would for traps. */
enum ring_state ring_reader_poll(struct ring_reader *reader);
/* Delivers every record. With `is_last`, also counts the stores that made none. */
void ring_reader_drain(struct ring_reader *reader, bool is_last);
/* Delivers the records that come before a hit that has trapped. */
void ring_reader_catch_up(struct ring_reader *reader, struct probe *probe, struct hit_event *hit);
/* Whether the hit that is being delivered is the reader's own. */
bool ring_reader_is_delivering(const struct ring_reader *reader);
bool ring_reader_is_damaged(const struct ring_reader *reader);

/* Fills in a hit's code as it was before any patch. */
void hit_read_code(const struct target *target, struct hit_event *hit);
