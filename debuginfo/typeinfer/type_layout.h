/* What lies where inside a type. */
#pragma once

#include "debuginfo/types/type.h"

/* `size` bytes, at `offset` plus an unknown multiple of `stride`. */
struct extent {
    int64_t offset;
    uint32_t stride, size;
};

struct place {
    uint64_t offset;           /* brought inside the type */
    const struct type *scalar; /* that is exactly these bytes, or NULL */

    const char *member; /* the innermost name on the way, or NULL */
    /* The outermost array that the stride can move in; `array_end` is 0 if there is none. */
    uint64_t array_start, array_end;
    bool is_stride_exact; /* it is the size of the elements of some array on the way */
};

/* Whether they would be one type, were they described in one unit. Integers go by their size. */
bool type_layout_same(const struct type *a, const struct type *b);

/* Whether an `inner` starts at `offset` of `outer`, at any depth. */
bool type_layout_holds(const struct type *outer, int64_t offset, const struct type *inner);

/* The largest type that starts at both places, or NULL. */
const struct type *type_layout_common(const struct type *a, int64_t a_offset, const struct type *b,
                                      int64_t b_offset);

/* False if the bytes make no sense as a part of `type`. `may_repeat` says that there may be an
 * array of them, as behind a pointer. `path` may be NULL. */
bool type_layout_find(const struct type *type, struct extent extent, bool may_repeat,
                      struct place *place, UT_string *path);
