/* The shapes of arrays, and how their elements are spelt. */
#pragma once

#include "debuginfo/types/type.h"

/* Gives the value of a bound or a stride. False if that cannot be had. */
struct bound_reader {
    bool (*read)(struct bound_reader *reader, Dwarf_Attribute *attribute, uint64_t *value);
    void *context;
    bool has_failed;
};

/* The type that an entry describes, in `pool`. A dimension that cannot be read has no length.
 * type_unknown if there are gaps between the elements. */
const struct type *array_shape(UT_array *pool, Dwarf_Die *array, const struct type *element,
                               struct bound_reader *reader);

/* Appends "[2]" for the element at `position`, from 0. The first of Fortran's dimensions is the
 * innermost, so there "(:,3)" comes first, and the next call makes it "(2,3)". */
void array_append_index(const struct type *array, uint64_t position, UT_string *path);
