/* What the instruction behind a hit believed that it was accessing, by type tracking. */
#pragma once

#include "client/lib/analysis/access_insn.h"
#include "client/lib/watch/remote_watch.h"

struct belief {
    /* As C would name it: "((struct conn *)0x55d0c0)->peer.port". `stem` is the start of that, for
     * members to be appended to. Where the object's address is in no register any more, there is no
     * stem, and the name is as in "name[] of struct conn". */
    char *name, *stem;
    struct object whole;   /* its type is NULL where its address is not known */
    struct object scalar;  /* its type is NULL unless the access is to exactly one */
    bool is_out_of_bounds; /* its index has left the array */
    bool differs;          /* from what is known of the watched object */
};

struct beliefs;

NEVER_NULL struct beliefs *beliefs_new(void);
void beliefs_free(struct beliefs *beliefs);

/* NULL if that is not known. It lasts until the next call. */
const struct belief *beliefs_find(struct beliefs *beliefs, const struct probe *probe,
                                  const struct hit_event *record, const struct blame *blame);

/* The name of the member at `path`, which starts with a dot or a bracket, or is empty. */
void belief_name_member(const struct belief *belief, const char *path, UT_string *out);
