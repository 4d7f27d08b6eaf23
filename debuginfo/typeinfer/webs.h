/* The stores to a stack slot and the loads that they reach form a web, which carries one value.
 * So what any of them shows of its type holds for all.
 *
 * A store is a node, and so is each meeting of different nodes where paths join. A slot is reused
 * for other values, so a meeting joins its inputs only if a load reads from it. */
#pragma once

#include "debuginfo/typeinfer/type_layout.h"

enum { NO_WEB = -1 };

struct webs;

/* The first `store_count` nodes are stores. */
NEVER_NULL struct webs *webs_new(int store_count);
void webs_free(struct webs *webs);

/* Merges `new` into `*node`, which becomes a meeting at `place`. Returns whether it changed. */
bool webs_meet(struct webs *webs, const void *place, int *node, int new);

/* Once no node changes, every meeting and access is gone through once more, between these two. */
void webs_open(struct webs *webs);
/* `type` may be NULL. */
void webs_witness(struct webs *webs, int node, bool is_load, const struct type *type);
void webs_unite(struct webs *webs, int first, int second);
void webs_close(struct webs *webs);

/* NULL if nothing shows it, or if witnesses differ. */
const struct type *webs_type(struct webs *webs, int node);
