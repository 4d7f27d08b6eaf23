/* Builds array types from DWARF (DWARF 5, 5.5 and 5.13). An array with several dimensions becomes
 * an array of arrays. */
#include "debuginfo/types/array.h"

#include <dwarf.h>
#include <inttypes.h>

#include "debuginfo/dwarf/die.h"

static bool read_bound(struct bound_reader *reader, Dwarf_Die *subrange, unsigned name,
                       uint64_t *value)
{
    Dwarf_Attribute attribute;

    if (!dwarf_attr(subrange, name, &attribute))
        return false;
    if (!dwarf_formudata(&attribute, value) ||
        (reader->read && reader->read(reader, &attribute, value)))
        return true;
    reader->has_failed = true;
    return false;
}

/* `rank` is as in struct type. */
static const struct type *add_dimension(UT_array *pool, Dwarf_Die *subrange,
                                        const struct type *element, unsigned rank,
                                        struct bound_reader *reader)
{
    uint64_t first = rank > 0, count = 0, last, stride;

    read_bound(reader, subrange, DW_AT_lower_bound, &first);
    if (!read_bound(reader, subrange, DW_AT_count, &count) &&
        read_bound(reader, subrange, DW_AT_upper_bound, &last))
        count = last + 1 - first;
    if ((int64_t)count < 0)
        count = 0;
    if (!read_bound(reader, subrange, DW_AT_byte_stride, &stride) || count <= 1 ||
        stride == element->size)
        stride = 0;

    struct type array = *type_array_of(pool, element, count);
    array.rank = rank;
    array.stride = (int64_t)stride;
    array.first_index = (int64_t)first;
    return array.kind == TYPE_ARRAY ? pool_keep(pool, xmemdup(&array, sizeof array))
                                    : &type_unknown;
}

const struct type *array_shape(UT_array *pool, Dwarf_Die *array, const struct type *element,
                               struct bound_reader *reader)
{
    const bool is_fortran = die_language(array) == LANGUAGE_FORTRAN ||
                            die_constant(array, DW_AT_ordering) == DW_ORD_col_major;
    Dwarf_Die subranges[TYPE_MAX_DEPTH];
    unsigned count = 0;

    DIE_FOREACH_CHILD (child, array)
        if (dwarf_tag(&child) == DW_TAG_subrange_type && count < COUNT_OF(subranges))
            subranges[count++] = child;
    if (!count)
        return type_array_of(pool, element, 0);
    for (unsigned i = 0; i < count && (!i || element != &type_unknown); i++)
        element = add_dimension(pool, &subranges[is_fortran ? i : count - 1 - i], element,
                                is_fortran ? i + 1 : 0, reader);
    return element;
}

void array_append_index(const struct type *array, uint64_t position, UT_string *path)
{
    const int64_t index = (int64_t)(array->first_index + position);
    char *open = strrchr(utstring_body(path), '(');

    if (!array->rank) {
        utstring_printf(path, "[%" PRId64 "]", index);
        return;
    }

    const bool is_begun = open && open[1] == ':';
    AUTO_FREE char *later = xstrdup(is_begun ? strrchr(open, ':') + 1 : ")");
    if (is_begun)
        path->i = open - utstring_body(path);
    utstring_printf(path, "(");
    for (unsigned i = 1; i < array->rank; i++)
        utstring_printf(path, ":,");
    utstring_printf(path, "%" PRId64 "%s", index, later);
}
