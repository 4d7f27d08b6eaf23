/* Builds array types from DWARF, and writes the index of an element. */
#pragma once

#include "debuginfo/types/type.h"

/* `read` evaluates a bound or a stride that is not a constant, and may be NULL. `has_failed` is set
 * if one could not be evaluated. */
struct bound_reader {
    bool (*read)(struct bound_reader *reader, Dwarf_Attribute *attribute, uint64_t *value);
    void *context;
    bool has_failed;
};

/* Builds the type of the DIE `array` in `pool`. A dimension whose bounds cannot be read has no
 * length. */
const struct type *array_shape(UT_array *pool, Dwarf_Die *array, const struct type *element,
                               struct bound_reader *reader);

/* Appends an index such as "[2]", given the element's position counted from 0. In Fortran the first
 * subscript is the innermost dimension, so one call appends "(:,3)", and the next turns that into
 * "(2,3)". */
void array_append_index(const struct type *array, uint64_t position, UT_string *path);
