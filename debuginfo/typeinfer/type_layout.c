/* Finds the member of a type that an access of the inferred offset, size and stride falls in. A
 * cast that is not stored in a variable is invisible in DWARF. So an access that does not fit the
 * type is refused, and never wrapped around into it. */
#include "debuginfo/typeinfer/type_layout.h"

#include <inttypes.h>

#include "debuginfo/types/member_at.h"
#include "debuginfo/types/members.h"

enum { MAX_POINTER_DEPTH = 4, VECTOR_SIZE = 16, MAX_ODD_FACTOR = 33 };

/* A part of the outermost type. */
struct cursor {
    const struct type *type;
    uint64_t start;
    const struct member *member; /* NULL for the whole, or an element */
    bool is_last;                /* nothing follows it, so a short array may be a longer one */
};

static const char *tag_of(const struct type *type)
{
    Dwarf_Die die = type->die;

    return (die.addr ? dwarf_diename(&die) : NULL) ?: type->name;
}

static bool same_within(const struct type *a, const struct type *b, int depth)
{
    if (a == b || (type_is_integer(a) && type_is_integer(b) && a->size == b->size))
        return true;
    if (a->kind != b->kind || (a->size != b->size && !a->is_incomplete && !b->is_incomplete))
        return false;
    if (a->kind == TYPE_STRUCT)
        return a->die.addr == b->die.addr ||
               (tag_of(a) && tag_of(b) && !strcmp(tag_of(a), tag_of(b)));
    if (a->kind != TYPE_POINTER && a->kind != TYPE_REFERENCE && a->kind != TYPE_ARRAY)
        return true;
    return depth < MAX_POINTER_DEPTH && same_within(type_target(a), type_target(b), depth + 1);
}

bool type_layout_same(const struct type *a, const struct type *b)
{
    return same_within(a, b, 0);
}

static bool is_scalar(const struct type *type)
{
    return type->kind != TYPE_STRUCT && type->kind != TYPE_ARRAY;
}

/* Whether it ends in a flexible array, which older code declares with one element. */
static bool is_open(const struct type *type)
{
    while (type && type->kind == TYPE_STRUCT && type->count)
        type = type->members[type->count - 1].type;
    return type && type->kind == TYPE_ARRAY && type->count <= 1 && type->target->size;
}

static bool covers(const struct cursor *part, uint64_t size, uint64_t offset)
{
    return offset >= part->start &&
           (offset - part->start < size || (part->is_last && is_open(part->type)));
}

static struct cursor member_cursor(const struct cursor *whole, const struct member *member)
{
    const bool is_last = member + 1 == whole->type->members + whole->type->count ||
                         member[1].offset <= member->offset;

    return (struct cursor){member->type, whole->start + member->offset, member,
                           whole->is_last && is_last};
}

static struct cursor element_cursor(const struct cursor *array, uint64_t offset)
{
    const struct type *element = array->type->target;

    return (struct cursor){element, offset - (offset - array->start) % element->size,
                           .is_last = false};
}

static bool has_elements(const struct type *type)
{
    return type->kind == TYPE_ARRAY && type->target->size;
}

static bool member_covers(const struct cursor *whole, size_t index, uint64_t offset,
                          struct cursor *part)
{
    const struct member *member = &whole->type->members[index];

    if (!member_is_stored(member) || whole->start + member->offset > offset ||
        member->type->is_empty)
        return false;
    *part = member_cursor(whole, member);
    return covers(part, member->size, offset);
}

static bool holds(struct cursor at, uint64_t offset, const struct type *inner)
{
    struct cursor part;

    if (at.start == offset && type_layout_same(at.type, inner))
        return true;
    if (has_elements(at.type))
        return holds(element_cursor(&at, offset), offset, inner);
    for (size_t i = 0; at.type->kind == TYPE_STRUCT && i < at.type->count; i++)
        if (member_covers(&at, i, offset, &part) && holds(part, offset, inner))
            return true;
    return false;
}

bool type_layout_holds(const struct type *outer, int64_t offset, const struct type *inner)
{
    const struct cursor whole = {outer, .is_last = true};

    if (is_scalar(outer) && outer->size)
        offset %= (int64_t)outer->size;
    return offset >= 0 && (!offset || covers(&whole, outer->size, offset)) &&
           holds(whole, offset, inner);
}

enum step { STEP_DOWN, STEP_SEVERAL, STEP_NOWHERE };

static bool reaches_scalar(struct cursor at, uint64_t offset, uint64_t size);

/* An access to a struct, whose offset counts from the start of the outermost type. */
struct struct_access {
    const struct cursor *whole;
    uint64_t offset, size;
};

static bool is_accessed(const struct member *member, const void *context)
{
    const struct struct_access *access = context;
    const struct cursor part = member_cursor(access->whole, member);

    return member->bit_size ? ranges_overlap(part.start, member->size, access->offset, access->size)
                            : covers(&part, member->size, access->offset);
}

static bool is_accessed_exactly(const struct member *member, const void *context)
{
    const struct struct_access *access = context;

    return reaches_scalar(member_cursor(access->whole, member), access->offset, access->size);
}

/* Moves `at` to its element or member that the access is in. In a union, that is the only member
 * with a scalar of exactly these bytes. Among bit-fields, it is the only one in these bytes. */
static enum step step_down(struct cursor *at, uint64_t offset, uint64_t size)
{
    const struct struct_access access = {at, offset, size};
    const struct member_query query = {(int64_t)(offset - at->start), size, is_accessed,
                                       is_accessed_exactly, &access};
    bool is_ambiguous;

    if (has_elements(at->type)) {
        *at = element_cursor(at, offset);
        return STEP_DOWN;
    }
    const struct member *member = member_at(at->type, &query, &is_ambiguous);
    if (!member)
        return is_ambiguous ? STEP_SEVERAL : STEP_NOWHERE;
    *at = member_cursor(at, member);
    return STEP_DOWN;
}

static bool is_bit_field(const struct cursor *at)
{
    return at->member && at->member->bit_size;
}

static bool reaches_scalar(struct cursor at, uint64_t offset, uint64_t size)
{
    enum step step = STEP_DOWN;

    while (step == STEP_DOWN && !is_scalar(at.type))
        step = step_down(&at, offset, size);
    return step == STEP_SEVERAL || is_bit_field(&at) ||
           (step == STEP_DOWN && at.start == offset && at.type->size == size);
}

const struct type *type_layout_common(const struct type *a, int64_t a_offset, const struct type *b,
                                      int64_t b_offset)
{
    struct cursor at = {a, .is_last = true};

    if (is_scalar(a) && a->size)
        a_offset %= (int64_t)a->size;
    if (a_offset < 0 || (a_offset && !covers(&at, a->size, a_offset)))
        return NULL;
    do {
        if (at.start == (uint64_t)a_offset && type_layout_holds(b, b_offset, at.type))
            return at.type;
    } while (step_down(&at, a_offset, 1) == STEP_DOWN);
    return NULL;
}

static bool divides_either_way(uint64_t a, uint64_t b)
{
    return a % b == 0 || b % a == 0;
}

static void note_array(const struct cursor *array, struct extent extent, struct place *place,
                       UT_string *path)
{
    const struct type *type = array->type;
    const bool is_endless = array->is_last && is_open(type);
    const bool moves = extent.stride && (is_endless || extent.stride < type->size);

    if (moves && !place->array_end && divides_either_way(extent.stride, type->target->size)) {
        place->array_start = array->start;
        place->array_end = is_endless ? UINT64_MAX : array->start + type->size;
    }
    place->is_stride_exact |= moves && extent.stride == type->target->size;
    /* Fortran's indexes have other bounds and another order, so they are left out. */
    if (path && (moves || type->rank))
        utstring_printf(path, "[]");
    else if (path)
        utstring_printf(path, "[%" PRIu64 "]", (extent.offset - array->start) / type->target->size);
}

static bool walk(const struct type *type, struct extent extent, struct place *place,
                 UT_string *path)
{
    struct cursor at = {type, .is_last = true};
    const uint64_t offset = extent.offset;

    *place = (struct place){.offset = offset};
    if (extent.offset < 0 || !covers(&at, type->size, offset) ||
        !covers(&at, type->size, offset + extent.size - 1))
        return false;
    for (const struct type *named = type; !is_scalar(at.type);) {
        const struct type *holder = at.type;

        if (has_elements(at.type))
            note_array(&at, extent, place, path);
        const enum step step = step_down(&at, offset, extent.size);
        /* The access is in padding or in several members, as when a struct is cleared or copied. */
        if (step != STEP_DOWN)
            return true;
        if (at.member && at.member->name)
            place->member = at.member->name;
        if (path && at.member && at.member->name)
            members_append_name(named, holder, at.member, path);
        if (!at.member || at.member->name)
            named = at.type;
    }
    if (at.start == offset && at.type->size == extent.size && !is_bit_field(&at))
        place->scalar = at.type;
    /* A stride that does not fit these elements must belong to some other array. */
    if (extent.size < at.type->size && extent.stride % at.type->size && extent.size > 1 &&
        !is_bit_field(&at))
        place->array_end = 0;
    return true;
}

/* Finds an access through a pointer to scalars. A wide access through a pointer to bytes is
 * refused, since that is more likely a cast than several bytes. */
static bool find_among_scalars(const struct type *type, struct extent extent, struct place *place)
{
    const int64_t size = type->size, offset = (extent.offset % size + size) % size;

    *place = (struct place){offset, .scalar = extent.size == size && !offset ? type : NULL};
    if (extent.size >= VECTOR_SIZE)
        return !offset;
    if (extent.size > size)
        return size > 1 && !offset;
    /* An access to part of a scalar, as in a test of a flag, is accepted only in the first element,
     * or with an index of whole elements. */
    return offset + extent.size <= size &&
           (extent.size == size ||
            (extent.stride ? extent.stride % size == 0 : offset == extent.offset));
}

/* The compiler folds the constant of a[i - 1] into the offset, which may then lie in the member
 * before `a`. This tries a few such constants. On entry, `place` is what lies at the unchanged
 * offset. */
static bool find_folded(const struct type *type, struct extent extent, bool is_in_array,
                        struct place *place)
{
    static const int8_t constants[] = {1, -1, 2, 3, 4, 5, 6, 7, 8};
    const int64_t step = MAX(extent.stride, extent.size);
    const bool is_at_end =
        place->offset + step >= place->array_end && place->offset >= place->array_start + step;
    const bool is_exact = is_in_array && place->is_stride_exact;
    struct place near;

    for (size_t i = 0; i < (is_exact ? is_at_end : COUNT_OF(constants)); i++) {
        const struct extent moved = {extent.offset + (uint64_t)(constants[i] * step), extent.stride,
                                     extent.size};

        if (walk(type, moved, &near, NULL) && near.array_end &&
            (near.is_stride_exact || (!is_in_array && i < 2))) {
            *place = near;
            return true;
        }
    }
    return is_in_array;
}

bool type_layout_find(const struct type *type, struct extent extent, bool may_repeat,
                      struct place *place, UT_string *path)
{
    const int64_t size = type->size;

    if (type->kind == TYPE_FUNCTION || (!size && !is_open(type)) || size < 0)
        return false;
    extent.size = MAX(extent.size, 1);
    if (may_repeat && size && is_scalar(type))
        return find_among_scalars(type, extent, place);
    if (may_repeat && extent.stride && size && extent.stride % size == 0 && !is_open(type)) {
        extent = (struct extent){(extent.offset % size + size) % size, 0, extent.size};
        extent.size = MIN(extent.size, size - extent.offset);
    }
    if (!extent.stride || path)
        return walk(type, extent, place, path);

    const bool is_inside = walk(type, extent, place, NULL);
    if (find_folded(type, extent, is_inside && place->array_end, place))
        return true;
    /* If an index is scaled in several steps, the stride is only the factor of the last step. */
    const int64_t factor = size % extent.stride ? 0 : size / extent.stride;
    return is_inside && may_repeat && extent.stride > 1 && factor % 2 && factor <= MAX_ODD_FACTOR;
}
