/* Finds the member or element that holds given bytes of an object. */

#include "debuginfo/types/array.h"
#include "debuginfo/types/members.h"
#include "debuginfo/types/type.h"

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

/* Of a union's members, the first that will do. */
static const struct member *find_member(const struct type *type, uint64_t start, uint64_t size,
                                        const struct change *change)
{
    const struct member *base = NULL;

    for (size_t i = 0; i < type->count; i++) {
        const struct member *member = &type->members[i];
        const uint64_t at = start + member->offset;

        if (!member_is_stored(member) || member->offset + member->size > size ||
            member->type->is_empty)
            continue;
        if (!(member->bit_size ? is_changed_field(member, at, change)
                               : holds(at, member->size, change)))
            continue;
        /* What follows a base class may lie in its padding. */
        if (member->kind != MEMBER_BASE)
            return member;
        base = member;
    }
    return base;
}

void value_narrow(const struct arch *arch, const struct object *whole, uint64_t offset,
                  uint64_t size, const uint8_t *before, const uint8_t *after, struct object *part,
                  UT_string *path)
{
    const struct change change = {arch, offset, size, before, after};
    const uint64_t address = whole->address;
    /* Bases and anonymous members have no name to show, so the search goes on ahead of `part`. */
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
            const struct member *member =
                at.type->kind == TYPE_STRUCT ? find_member(at.type, start, at.size, &change) : NULL;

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
