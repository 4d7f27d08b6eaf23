/* The stores to a stack slot and the loads that they reach form a web, which carries one value.
 * So what any of them shows of its type holds for all. A web is known by any store in it. */
#pragma once

#include "debuginfo/tracking/layout.h"

enum { NO_WEB = -1 };

struct web {
    int parent;
    const struct type *type;
    bool is_disputed;
};

NEVER_NULL struct web *webs_new(int count);
void webs_unite(struct web *webs, int a, int b);
/* Once all are united. `type` may be NULL. */
void webs_witness(struct web *webs, int web, const struct type *type);
/* NULL if nothing shows it, or if witnesses differ. */
const struct type *webs_type(struct web *webs, int web);
