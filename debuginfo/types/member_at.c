/* Finds the member or element that holds given bytes of an object. */
#include "debuginfo/types/member_at.h"

#include "debuginfo/types/array.h"
#include "debuginfo/types/members.h"

const struct member *member_at(const struct type *type, const struct member_query *query,
                               bool *is_ambiguous)
{
    const struct member *found = NULL, *exact = NULL;
    size_t count = 0, exact_count = 0;

    for (size_t i = 0; type->kind == TYPE_STRUCT && i < type->count; i++) {
        const struct member *member = &type->members[i];

        if (!member_is_stored(member) ||
            (int64_t)member->offset >= (int64_t)(query->offset + query->size) ||
            member->type->is_empty || !query->fits(member, query->context))
            continue;
        /* A member that follows a base class may lie in that class's padding. */
        if (count == 1 && found->kind == MEMBER_BASE)
            count = 0;
        if (count && !query->is_exact)
            break;
        /* A wide access to an ordinary member may run on into the bit-fields after it. */
        if (count && member->bit_size && !found->bit_size &&
            (int64_t)member->offset > query->offset)
            continue;
        if (count == 1 && query->is_exact(found, query->context))
            exact = found, exact_count++;
        if (count && query->is_exact(member, query->context))
            exact = member, exact_count++;
        found = member;
        count++;
    }
    *is_ambiguous = count > 1 && exact_count != 1;
    return *is_ambiguous ? NULL : count > 1 ? exact : found;
}

/* An access to some bytes of an object. `before` and `after` are their contents, or NULL. */
struct change {
    const struct arch *arch;
    uint64_t offset, size;
    const uint8_t *before, *after;
};

static bool holds(uint64_t start, uint64_t size, const struct change *change)
{
    return change->offset >= start && change->size <= size &&
           change->offset - start <= size - change->size;
}

/* Which bits of the object's byte `at` belong to a bit-field that starts at byte `start`. */
static uint8_t bits_in_byte(const struct arch *arch, const struct member *field, uint64_t start,
                            uint64_t at)
{
    const unsigned __int128 mask = ~(unsigned __int128)0 >> (128 - field->bit_size)
                                                                << field->bit_offset;

    if (at - start >= field->size)
        return 0;
    return mask >> 8 * (arch->big_endian ? field->size - 1 - (at - start) : at - start);
}

/* Whether the change lies entirely in this bit-field. A store to a bit-field rewrites its
 * neighbours too, so only the changed bits show which one was meant. */
static bool is_changed_field(const struct member *field, uint64_t start,
                             const struct change *change)
{
    bool differs = false;

    if (!ranges_overlap(start, field->size, change->offset, change->size))
        return false;
    for (uint64_t at = change->offset; at < change->offset + change->size; at++) {
        const uint64_t index = at - change->offset;
        const uint8_t bits =
            change->before && change->after ? change->before[index] ^ change->after[index] : 0xff;

        if (bits & ~bits_in_byte(change->arch, field, start, at))
            return false;
        differs |= bits;
    }
    return differs;
}

/* A struct that lies at `place` in the changed object. */
struct changed_struct {
    const struct member *place;
    const struct change *change;
};

static bool holds_change(const struct member *member, const void *context)
{
    const struct changed_struct *outer = context;
    const uint64_t start = outer->place->offset + member->offset;

    return member->offset + member->size <= outer->place->size &&
           (member->bit_size ? is_changed_field(member, start, outer->change)
                             : holds(start, member->size, outer->change));
}

/* A hit is named after the first member of a union that holds its bytes. */
static const struct member *changed_member(const struct member *place, const struct change *change)
{
    const struct changed_struct outer = {place, change};
    const struct member_query query = {(int64_t)(change->offset - place->offset), change->size,
                                       holds_change, .context = &outer};

    return member_at(place->type, &query, &(bool){false});
}

void value_narrow(const struct arch *arch, const struct object *whole, uint64_t offset,
                  uint64_t size, const uint8_t *before, const uint8_t *after, struct object *part,
                  UT_string *path)
{
    const struct change change = {arch, offset, size, before, after};
    const uint64_t address = whole->address;
    /* The search's position. `part` follows it only to members that have a name to show. */
    struct member at = {.type = whole->type, .size = whole->size};

    *part = *whole;
    if (!size || !holds(0, at.size, &change))
        return;
    while (at.type && !at.bit_size) {
        const uint64_t start = at.offset;

        if (at.type->kind == TYPE_ARRAY && at.type->target->size) {
            const uint64_t step = at.type->target->size, index = (offset - start) / step;

            if (!holds(start + index * step, step, &change) || step > at.size - index * step)
                return;
            array_append_index(at.type, index, path);
            at = (struct member){
                .name = "", .type = at.type->target, .offset = index * step, .size = step};
        } else {
            const struct member *member = changed_member(&at, &change);

            if (!member)
                return;
            if (member->name)
                members_append_name(part->type, at.type, member, path);
            at = *member;
        }
        at.offset += start;
        if (at.name) {
            part->address = address + at.offset;
            part->size = at.size;
            part->type = at.type;
            part->bit_offset = at.bit_offset;
            part->bit_size = at.bit_size;
        }
    }
}
