/* Records that will wait long, packed. Hits in a row share most of their registers and stack, so
 * each keeps only the words that differ from the one before. */
#pragma once

#include "base/memory.h"
#include "proto/event.h"

struct delta_pack;

struct delta_pack *delta_pack_new(void);
void delta_pack_free(struct delta_pack *delta_pack);

/* In bytes, as packed. */
size_t delta_pack_size(const struct delta_pack *delta_pack);
/* False if memory has run out. What is left is then fit only for delta_pack_abandon. */
bool delta_pack_push(struct delta_pack *delta_pack, const struct event *event);
/* Drops every record. No more may be pushed. */
void delta_pack_abandon(struct delta_pack *delta_pack);
/* The oldest record, valid until the next call; NULL if there is none. */
const struct event *delta_pack_pop(struct delta_pack *delta_pack);
