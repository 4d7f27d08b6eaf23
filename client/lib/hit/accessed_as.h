/* Tells which type and member the instruction behind a hit treated the bytes as, by type inference
 * over its function. For the library's own use. */
#pragma once

#include "client/lib/analysis/access_insn.h"
#include "client/lib/hit/hit_source.h"

struct accessed_as {
    /* `name` is a C expression, such as "((struct conn *)0x55d0c0)->peer.port". `stem` is its
     * start, to which members can be appended. If no register holds the object's address any more,
     * `stem` is NULL, and the name reads like "name[] of struct conn". */
    char *name, *stem;
    struct object whole;   /* the enclosing object; its type is NULL if its address is unknown */
    struct object scalar;  /* its type is NULL unless exactly one scalar was accessed */
    bool is_out_of_bounds; /* the index lies outside its array */
    bool differs;          /* it disagrees with what is known of the watched object */
};

struct accessed_as_cache;

NEVER_NULL struct accessed_as_cache *accessed_as_cache_new(void);
void accessed_as_cache_free(struct accessed_as_cache *accessed_as_cache);

/* Returns NULL if nothing can be inferred. The cache owns the result, which is valid until the next
 * call. */
const struct accessed_as *accessed_as_find(struct accessed_as_cache *accessed_as_cache,
                                           const struct hit_source *source,
                                           const struct hit_event *record,
                                           const struct access_insn *access_insn);

/* Appends the full name of the member at `path`, which is empty or starts with a dot or a
 * bracket. */
void accessed_as_name_member(const struct accessed_as *accessed_as, const char *path,
                             UT_string *out);
