/* Groups the accesses of spill slots into webs. A web is a set of stores to a slot, together with
 * the loads that they reach. It carries one value, so a type that any of its accesses reveals holds
 * for all of them.
 *
 * Each store is a node. Where paths with different nodes join, a merge node is added. Slots are
 * reused for unrelated values, so a merge node unites its inputs only if some load reads from
 * it. */
#pragma once

#include "debuginfo/typeinfer/type_layout.h"

enum { NO_WEB = -1 };

struct webs;

/* Makes the nodes 0 to `store_count` - 1 as stores. The caller frees the result. */
NEVER_NULL struct webs *webs_new(int store_count);
void webs_free(struct webs *webs);

/* Joins `new` into `*node`, which becomes a merge node for `place`. Returns whether `*node`
 * changed. */
bool webs_merge(struct webs *webs, const void *place, int *node, int new);

/* When no node changes any more, call webs_open, go through every join and access once more, and
 * call webs_close. */
void webs_open(struct webs *webs);
/* Records an access to a node, and the type that it reveals, which may be NULL. */
void webs_note_access(struct webs *webs, int node, bool is_load, const struct type *type);
void webs_unite(struct webs *webs, int first, int second);
void webs_close(struct webs *webs);

/* The type of the node's web. NULL if no access reveals one, or if they disagree. */
const struct type *webs_type(struct webs *webs, int node);
