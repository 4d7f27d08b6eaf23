/* Answers what lies at a given offset inside a type, for type inference. */
#pragma once

#include "debuginfo/types/type.h"

/* `size` bytes, at `offset` plus an unknown multiple of `stride`. */
struct extent {
    int64_t offset;
    uint32_t stride, size;
};

struct place {
    uint64_t offset;           /* the offset, reduced to lie inside the type */
    const struct type *scalar; /* the scalar that is exactly these bytes, or NULL */

    const char *member; /* the name of the innermost member, or NULL */
    /* The outermost array that the stride can move in; `array_end` is 0 if there is none. */
    uint64_t array_start, array_end;
    bool is_stride_exact; /* the stride equals the element size of some array on the path */
};

/* Whether both are the same type, although different units may describe them. Integers of one size
 * count as the same. */
bool type_layout_same(const struct type *a, const struct type *b);

/* Whether an `inner` starts at `offset` of `outer`, at any depth. */
bool type_layout_holds(const struct type *outer, int64_t offset, const struct type *inner);

/* The largest type that starts both at `a_offset` in `a` and at `b_offset` in `b`, or NULL. */
const struct type *type_layout_common(const struct type *a, int64_t a_offset, const struct type *b,
                                      int64_t b_offset);

/* Finds `extent` in `type`, and appends its path unless `path` is NULL. False if it does not fit
 * the type. `may_repeat` says that there may be an array of the type, as there may be behind a
 * pointer. */
bool type_layout_find(const struct type *type, struct extent extent, bool may_repeat,
                      struct place *place, UT_string *path);
