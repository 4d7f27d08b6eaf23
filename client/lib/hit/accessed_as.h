/* What the instruction behind a hit believed that it was accessing, by type tracking. */
#pragma once

#include "client/lib/analysis/access_insn.h"
#include "client/lib/hit/hit_source.h"

struct accessed_as {
    /* As C would name it: "((struct conn *)0x55d0c0)->peer.port". `stem` is the start of that, for
     * members to be appended to. Where the object's address is in no register any more, there is no
     * stem, and the name is as in "name[] of struct conn". */
    char *name, *stem;
    struct object whole;   /* its type is NULL where its address is not known */
    struct object scalar;  /* its type is NULL unless the access is to exactly one */
    bool is_out_of_bounds; /* its index has left the array */
    bool differs;          /* from what is known of the watched object */
};

struct accessed_as_cache;

NEVER_NULL struct accessed_as_cache *accessed_as_cache_new(void);
void accessed_as_cache_free(struct accessed_as_cache *accessed_as_cache);

/* NULL if that is not known. It lasts until the next call. */
const struct accessed_as *accessed_as_find(struct accessed_as_cache *accessed_as_cache,
                                           const struct hit_source *source,
                                           const struct hit_event *record,
                                           const struct access_insn *access_insn);

/* The name of the member at `path`, which starts with a dot or a bracket, or is empty. */
void accessed_as_name_member(const struct accessed_as *accessed_as, const char *path,
                             UT_string *out);
