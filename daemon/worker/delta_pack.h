/* A compressed first-in, first-out store for the event records that a slow client has yet to read.
 * Successive hits share most of their registers and stack, so each record keeps only the words that
 * differ from the one before. */
#pragma once

#include "base/memory.h"
#include "proto/event.h"

struct delta_pack;

struct delta_pack *delta_pack_new(void);
void delta_pack_free(struct delta_pack *delta_pack);

/* The packed size of what it holds, in bytes. */
size_t delta_pack_size(const struct delta_pack *delta_pack);
/* Adds a copy of the record. False if memory has run out; delta_pack_abandon must then be called.
 */
bool delta_pack_push(struct delta_pack *delta_pack, const struct event *event);
/* Drops every record. No more may be pushed. */
void delta_pack_abandon(struct delta_pack *delta_pack);
/* Takes the oldest record, which is valid until the next call. NULL if there is none. */
const struct event *delta_pack_pop(struct delta_pack *delta_pack);
