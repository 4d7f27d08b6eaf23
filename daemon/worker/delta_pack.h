/* Records that will wait long, packed. Hits in a row share most of their registers and stack, so
 * each keeps only the words that differ from the one before. */
#pragma once

#include "base/memory.h"
#include "proto/event.h"

struct backlog;

struct backlog *backlog_new(void);
void backlog_free(struct backlog *backlog);

/* In bytes, as packed. */
size_t backlog_size(const struct backlog *backlog);
/* False if memory has run out. What is left is then fit only for backlog_abandon. */
bool backlog_push(struct backlog *backlog, const struct event *event);
/* Drops every record. No more may be pushed. */
void backlog_abandon(struct backlog *backlog);
/* The oldest record, valid until the next call; NULL if there is none. */
const struct event *backlog_pop(struct backlog *backlog);
