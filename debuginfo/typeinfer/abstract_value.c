/* Arithmetic on facts. Offsets wrap, as the machine's do. */
#include "debuginfo/typeinfer/abstract_value.h"

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

/* A stride that is too large to keep gives way to its greatest power of two that is not. */
static uint32_t common_stride(uint64_t a, uint64_t b)
{
    while (b) {
        const uint64_t rest = a % b;

        a = b;
        b = rest;
    }
    return a <= INT32_MAX ? a : MIN(a & -a, 1U << 30);
}

bool fact_equal(const struct fact *a, const struct fact *b)
{
    return a->kind == b->kind && a->frame == b->frame && a->stride == b->stride &&
           a->offset == b->offset && a->target == b->target && a->type == b->type;
}

static struct fact as_number(struct fact fact)
{
    if (fact.kind == FACT_NUMBER)
        return fact;
    return fact_unknown(fact.kind == FACT_UNSET ? REASON_CALL : REASON_COMPUTED);
}

/* False if it is not an indexed pointer into an array. */
static bool find_array(const struct fact *fact, struct place *place)
{
    return fact->kind == FACT_POINTER && fact->stride &&
           layout_find(fact->target, (struct extent){fact->offset, fact->stride, 1}, true, place,
                       NULL) &&
           place->array_end;
}

struct fact fact_moved(struct fact fact, int64_t distance)
{
    if (!distance)
        return fact;
    if (fact.kind == FACT_UNSET || fact.kind == FACT_ENTRY || fact.kind == FACT_CANARY)
        return as_number(fact);
    struct fact moved = fact;
    struct place place;

    /* A cursor at an unknown element is still in its array when it steps back. */
    moved.offset += (uint64_t)distance;
    if (distance < 0 && fact.stride && distance % fact.stride == 0 && find_array(&fact, &place) &&
        !find_array(&moved, &(struct place){0}))
        fact.offset = place.offset;
    else
        fact.offset = moved.offset;
    /* A count stays a count, and a pointer to scalars moves among them. */
    if (fact.type && !type_is_integer(fact.type) &&
        !(fact.kind == FACT_POINTER && fact.target->kind != TYPE_STRUCT))
        fact.type = NULL;
    return fact;
}

struct fact fact_add(struct fact a, struct fact b)
{
    if (a.kind < b.kind)
        return fact_add(b, a);
    if (fact_is_constant(&b) && (a.kind != FACT_CPU || !b.offset))
        return fact_moved(a, b.offset);
    if (a.kind == FACT_CPU && b.kind == FACT_NUMBER) {
        b.kind = fact_is_constant(&b) || b.offset ? FACT_STATIC : FACT_NUMBER;
        return fact_moved(b, a.offset);
    }
    if (b.kind == FACT_CPU)
        return fact_moved(a, b.offset);
    if (a.kind == FACT_THREAD && b.kind == FACT_THREAD_OFFSET) {
        a.kind = b.target ? FACT_POINTER : FACT_THREAD_BLOCK;
        a.target = b.target;
    } else if (fact_is_address(&b) ||
               (b.kind == FACT_DISTANCE && fact_is_address(&a) &&
                !(a.target && b.target && layout_common(a.target, a.offset, b.target, 0)))) {
        /* A loop over two arrays may reach one as the other plus their distance. */
        return fact_unknown(REASON_COMPUTED);
    } else if (!fact_is_address(&a) && a.kind != FACT_THREAD_OFFSET) {
        if (fact_is_constant(&a))
            return fact_moved(b, a.offset);
        a = as_number(a);
        b = as_number(b);
        a.reason = a.reason == REASON_COMPUTED || a.stride > 1 ? b.reason : a.reason;
    } else {
        b = as_number(b);
    }
    a.offset += (uint64_t)b.offset;
    a.stride = common_stride(a.stride, b.stride);
    if (a.kind != FACT_POINTER || a.target->kind == TYPE_STRUCT)
        a.type = NULL;
    return a;
}

struct fact fact_scale(struct fact fact, int64_t factor)
{
    if (factor == 1)
        return fact;
    /* An array's address may be scaled down and up again, but that is no longer followed. */
    fact = as_number(fact);
    fact.offset *= (uint64_t)factor;
    fact.stride = common_stride(fact.stride * magnitude(factor), 0);
    fact.reason = REASON_COMPUTED;
    fact.type = NULL;
    return fact;
}

struct fact fact_subtract(struct fact a, struct fact b)
{
    if (!fact_is_address(&b))
        /* Any number that is not known as one may be a pointer too. */
        return b.stride == 1 && !(b.type && type_is_integer(b.type))
                   ? fact_unknown(REASON_COMPUTED)
                   : fact_add(a, fact_scale(b, -1));
    const struct type *target = a.kind == FACT_POINTER ? a.target : NULL;
    return (struct fact){FACT_DISTANCE, .stride = 1, .target = target};
}

struct fact fact_narrow(struct fact fact)
{
    /* Code that is not position-independent has addresses of 32 bits. */
    if (fact.kind == FACT_STATIC && fact.offset == (int32_t)fact.offset)
        return fact;
    fact = as_number(fact);
    fact.offset = (int32_t)fact.offset;
    if (fact.type && !type_is_integer(fact.type))
        fact.type = NULL;
    return fact;
}

static struct fact with_both_offsets(struct fact old, const struct fact *new)
{
    old.stride = common_stride(common_stride(old.stride, new->stride),
                               magnitude(old.offset - (uint64_t)new->offset));
    return old;
}

static bool is_in_array(const struct fact *fact, int64_t other)
{
    struct place place;

    return find_array(fact, &place) && (uint64_t)other + fact->stride >= place.array_start &&
           (other < 0 || (uint64_t)other - MIN((uint64_t)other, fact->stride) <= place.array_end);
}

static int64_t settled_offset(const struct fact *fact)
{
    struct place place;

    return find_array(fact, &place) ? (int64_t)place.offset : fact->offset;
}

static struct fact join_pointers(struct fact old, const struct fact *new)
{
    if (layout_same(old.target, new->target)) {
        /* Any element of an array of scalars is as good as another. */
        if (old.target->kind != TYPE_STRUCT && old.target->kind != TYPE_ARRAY && old.target->size)
            return old.offset % (int64_t)old.target->size ||
                           layout_holds(new->target, settled_offset(new), old.target)
                       ? old
                       : fact_unknown(REASON_DISAGREE);
        const struct fact both = with_both_offsets(old, new);

        if (both.stride == old.stride || old.offset == new->offset ||
            (old.target->size && both.stride % old.target->size == 0) ||
            is_in_array(&both, new->offset))
            return both;
    }
    const struct type *common =
        layout_common(old.target, settled_offset(&old), new->target, settled_offset(new));
    if (!common)
        return fact_unknown(REASON_DISAGREE);
    /* Each may be at any element of its array, but the join is at the start of one. */
    return fact_pointer(common, 0);
}

/* An address is never used where it is still the null or the flag that it started as. */
static bool gives_way(const struct fact *fact, const struct fact *other)
{
    return fact->kind == FACT_UNSET ||
           (fact->kind == FACT_ENTRY && other->kind > FACT_UNSET && other->kind != FACT_ENTRY) ||
           (fact_is_constant(fact) && magnitude(fact->offset) <= 1 && fact_is_address(other));
}

struct fact fact_join(struct fact old, struct fact new)
{
    const struct type *type = old.type;
    struct fact both;

    if (gives_way(&new, &old) || fact_equal(&old, &new))
        return old;
    if (gives_way(&old, &new))
        return new;
    if (old.kind == FACT_POINTER && new.kind == FACT_POINTER)
        both = join_pointers(old, &new);
    else if (old.kind == new.kind &&
             (old.kind == FACT_NUMBER ||
              (old.offset == new.offset &&old.frame == new.frame &&old.target == new.target)))
        both = with_both_offsets(old, &new);
    else if (old.kind == FACT_NUMBER && old.stride == 1)
        both = old;
    else
        both = fact_unknown(new.kind == FACT_NUMBER &&new.stride ? new.reason : REASON_DISAGREE);

    if (both.kind == FACT_NUMBER && fact_is_constant(&old) && new.stride)
        both.reason = new.reason, both.offset = new.kind == FACT_NUMBER ? new.offset : 0;
    if (fact_is_constant(&old) && !old.type)
        type = new.type;
    else if (type && !fact_is_constant(&new) && !(new.type &&layout_same(type, new.type)))
        type = NULL;
    both.type = type;
    return both;
}

void fact_point(struct fact *fact, const struct type *target, int64_t offset)
{
    if (fact->kind == FACT_POINTER) {
        const int64_t start = settled_offset(fact) - (uint64_t)offset;
        /* Code moves through a struct by way of a pointer to bytes. */
        const bool is_bytes =
            target->size == 1 && fact->target->kind == TYPE_STRUCT && !start && !fact->stride;
        const bool is_inside =
            fact->target->kind == TYPE_STRUCT || fact->target->kind == TYPE_ARRAY;

        if (is_bytes || (is_inside && !layout_same(fact->target, target) &&
                         layout_holds(fact->target, start, target)))
            return;
    }
    *fact = fact_pointer(target, offset);
}
