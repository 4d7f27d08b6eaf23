/* Arithmetic and joins on abstract values. Offsets wrap around, as they do in the machine. */
#include "debuginfo/typeinfer/abstract_value.h"

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

/* The greatest common divisor. If that does not fit, the result is a power of two that divides
 * it. */
static uint32_t common_stride(uint64_t a, uint64_t b)
{
    while (b) {
        const uint64_t rest = a % b;

        a = b;
        b = rest;
    }
    return a <= INT32_MAX ? a : MIN(a & -a, 1U << 30);
}

bool abstract_equal(const struct abstract_value *a, const struct abstract_value *b)
{
    return a->kind == b->kind && a->frame == b->frame && a->stride == b->stride &&
           a->offset == b->offset && a->target == b->target && a->type == b->type;
}

static struct abstract_value as_number(struct abstract_value value)
{
    if (value.kind == ABSTRACT_NUMBER)
        return value;
    return abstract_unknown(value.kind == ABSTRACT_UNSET ? REASON_CALL : REASON_COMPUTED);
}

/* Finds the array that a pointer with a stride moves in. False for any other value. */
static bool find_array(const struct abstract_value *value, struct place *place)
{
    return value->kind == ABSTRACT_POINTER && value->stride &&
           type_layout_find(value->target, (struct extent){value->offset, value->stride, 1}, true,
                            place, NULL) &&
           place->array_end;
}

struct abstract_value abstract_moved(struct abstract_value value, int64_t distance)
{
    if (!distance)
        return value;
    if (value.kind == ABSTRACT_UNSET || value.kind == ABSTRACT_ENTRY ||
        value.kind == ABSTRACT_CANARY)
        return as_number(value);
    struct abstract_value moved = value;
    struct place place;

    /* A pointer to an unknown element is taken to stay in its array when it moves back by whole
     * elements. */
    moved.offset += (uint64_t)distance;
    if (distance < 0 && value.stride && distance % value.stride == 0 &&
        find_array(&value, &place) && !find_array(&moved, &(struct place){0}))
        value.offset = place.offset;
    else
        value.offset = moved.offset;
    /* An integer keeps its declared type, and so does a pointer to scalars. A pointer into a struct
     * loses it. */
    if (value.type && !type_is_integer(value.type) &&
        !(value.kind == ABSTRACT_POINTER && value.target->kind != TYPE_STRUCT))
        value.type = NULL;
    return value;
}

struct abstract_value abstract_add(struct abstract_value a, struct abstract_value b)
{
    if (a.kind < b.kind)
        return abstract_add(b, a);
    if (abstract_is_constant(&b) && (a.kind != ABSTRACT_CPU || !b.offset))
        return abstract_moved(a, b.offset);
    if (a.kind == ABSTRACT_CPU && b.kind == ABSTRACT_NUMBER) {
        b.kind = abstract_is_constant(&b) || b.offset ? ABSTRACT_STATIC : ABSTRACT_NUMBER;
        return abstract_moved(b, a.offset);
    }
    if (b.kind == ABSTRACT_CPU)
        return abstract_moved(a, b.offset);
    if (a.kind == ABSTRACT_THREAD && b.kind == ABSTRACT_THREAD_OFFSET) {
        a.kind = b.target ? ABSTRACT_POINTER : ABSTRACT_THREAD_BLOCK;
        a.target = b.target;
    } else if (abstract_is_address(&b) ||
               (b.kind == ABSTRACT_DISTANCE && abstract_is_address(&a) &&
                !(a.target && b.target && type_layout_common(a.target, a.offset, b.target, 0)))) {
        /* A loop over two arrays may address one as the other plus the distance between them. */
        return abstract_unknown(REASON_COMPUTED);
    } else if (!abstract_is_address(&a) && a.kind != ABSTRACT_THREAD_OFFSET) {
        if (abstract_is_constant(&a))
            return abstract_moved(b, a.offset);
        a = as_number(a);
        b = as_number(b);
        a.reason = a.reason == REASON_COMPUTED || a.stride > 1 ? b.reason : a.reason;
    } else {
        b = as_number(b);
    }
    a.offset += (uint64_t)b.offset;
    a.stride = common_stride(a.stride, b.stride);
    if (a.kind != ABSTRACT_POINTER || a.target->kind == TYPE_STRUCT)
        a.type = NULL;
    return a;
}

struct abstract_value abstract_scale(struct abstract_value value, int64_t factor)
{
    if (factor == 1)
        return value;
    /* Code may scale an address down and up again, but the analysis does not follow that. */
    value = as_number(value);
    value.offset *= (uint64_t)factor;
    value.stride = common_stride(value.stride * magnitude(factor), 0);
    value.reason = REASON_COMPUTED;
    value.type = NULL;
    return value;
}

struct abstract_value abstract_subtract(struct abstract_value a, struct abstract_value b)
{
    if (!abstract_is_address(&b))
        /* A number that is not known to be an integer may be a pointer too. */
        return b.stride == 1 && !(b.type && type_is_integer(b.type))
                   ? abstract_unknown(REASON_COMPUTED)
                   : abstract_add(a, abstract_scale(b, -1));
    const struct type *target = a.kind == ABSTRACT_POINTER ? a.target : NULL;
    return (struct abstract_value){ABSTRACT_DISTANCE, .stride = 1, .target = target};
}

struct abstract_value abstract_narrow(struct abstract_value value)
{
    /* Position-dependent code keeps addresses in 32 bits. */
    if (value.kind == ABSTRACT_STATIC && value.offset == (int32_t)value.offset)
        return value;
    value = as_number(value);
    value.offset = (int32_t)value.offset;
    if (value.type && !type_is_integer(value.type))
        value.type = NULL;
    return value;
}

static struct abstract_value with_both_offsets(struct abstract_value old,
                                               const struct abstract_value *new)
{
    old.stride = common_stride(common_stride(old.stride, new->stride),
                               magnitude(old.offset - (uint64_t)new->offset));
    return old;
}

static bool is_in_array(const struct abstract_value *value, int64_t other)
{
    struct place place;

    return find_array(value, &place) && (uint64_t)other + value->stride >= place.array_start &&
           (other < 0 || (uint64_t)other - MIN((uint64_t)other, value->stride) <= place.array_end);
}

static int64_t settled_offset(const struct abstract_value *value)
{
    struct place place;

    return find_array(value, &place) ? (int64_t)place.offset : value->offset;
}

static struct abstract_value join_pointers(struct abstract_value old,
                                           const struct abstract_value *new)
{
    if (type_layout_same(old.target, new->target)) {
        /* In an array of scalars, it does not matter which element a pointer is at. */
        if (old.target->kind != TYPE_STRUCT && old.target->kind != TYPE_ARRAY && old.target->size)
            return old.offset % (int64_t)old.target->size ||
                           type_layout_holds(new->target, settled_offset(new), old.target)
                       ? old
                       : abstract_unknown(REASON_DISAGREE);
        const struct abstract_value both = with_both_offsets(old, new);

        if (both.stride == old.stride || old.offset == new->offset ||
            (old.target->size && both.stride % old.target->size == 0) ||
            is_in_array(&both, new->offset))
            return both;
    }
    const struct type *common =
        type_layout_common(old.target, settled_offset(&old), new->target, settled_offset(new));
    if (!common)
        return abstract_unknown(REASON_DISAGREE);
    /* Each pointer may be at any element of its array, but both point to the start of a
     * `common`. */
    return abstract_pointer(common, 0);
}

/* Whether the join is simply the other value. For example, a pointer starts as null or as a flag on
 * one path, but correct code does not dereference it while it has that value. */
static bool is_ignored_in_join(const struct abstract_value *value,
                               const struct abstract_value *other)
{
    return value->kind == ABSTRACT_UNSET ||
           (value->kind == ABSTRACT_ENTRY && other->kind > ABSTRACT_UNSET &&
            other->kind != ABSTRACT_ENTRY) ||
           (abstract_is_constant(value) && magnitude(value->offset) <= 1 &&
            abstract_is_address(other));
}

struct abstract_value abstract_join(struct abstract_value old, struct abstract_value new)
{
    const struct type *type = old.type;
    struct abstract_value both;

    if (is_ignored_in_join(&new, &old) || abstract_equal(&old, &new))
        return old;
    if (is_ignored_in_join(&old, &new))
        return new;
    if (old.kind == ABSTRACT_POINTER && new.kind == ABSTRACT_POINTER)
        both = join_pointers(old, &new);
    else if (old.kind == new.kind &&
             (old.kind == ABSTRACT_NUMBER ||
              (old.offset == new.offset &&old.frame == new.frame &&old.target == new.target)))
        both = with_both_offsets(old, &new);
    else if (old.kind == ABSTRACT_NUMBER && old.stride == 1)
        both = old;
    else
        both = abstract_unknown(new.kind == ABSTRACT_NUMBER &&new.stride ? new.reason
                                                                         : REASON_DISAGREE);

    if (both.kind == ABSTRACT_NUMBER && abstract_is_constant(&old) && new.stride)
        both.reason = new.reason, both.offset = new.kind == ABSTRACT_NUMBER ? new.offset : 0;
    if (abstract_is_constant(&old) && !old.type)
        type = new.type;
    else if (type && !abstract_is_constant(&new) && !(new.type &&type_layout_same(type, new.type)))
        type = NULL;
    both.type = type;
    return both;
}

void abstract_point(struct abstract_value *value, const struct type *target, int64_t offset)
{
    if (value->kind == ABSTRACT_POINTER) {
        const int64_t start = settled_offset(value) - (uint64_t)offset;
        /* Code moves through a struct by way of a pointer to bytes. */
        const bool is_bytes =
            target->size == 1 && value->target->kind == TYPE_STRUCT && !start && !value->stride;
        const bool is_inside =
            value->target->kind == TYPE_STRUCT || value->target->kind == TYPE_ARRAY;

        if (is_bytes || (is_inside && !type_layout_same(value->target, target) &&
                         type_layout_holds(value->target, start, target)))
            return;
    }
    *value = abstract_pointer(target, offset);
}
