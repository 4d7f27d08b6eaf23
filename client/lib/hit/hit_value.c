/* Finds the member that a hit touched, and formats its name and its old and new values. */
#include "client/lib/hit/hit_value.h"

#include "client/lib/hit/accessed_as.h"
#include "client/lib/hit/pointee.h"
#include "debuginfo/inspect/inspect.h"
#include "debuginfo/library/library.h"

enum { LONG_VALUE = 60, BRIEF_MEMBERS_MAX = 6 };

struct hit_value_reader {
    struct hit *hit; /* the one that is being filled in */
    struct accessed_as_cache *accessed_as_cache;
    UT_string field, path, old, new, brief_old, brief_new, old_pointee, new_pointee;
};

struct hit_value_reader *hit_value_reader_new(void)
{
    struct hit_value_reader *reader = NEW(struct hit_value_reader);

    reader->accessed_as_cache = accessed_as_cache_new();
    utstring_init(&reader->field);
    utstring_init(&reader->path);
    utstring_init(&reader->old);
    utstring_init(&reader->new);
    utstring_init(&reader->brief_old);
    utstring_init(&reader->brief_new);
    utstring_init(&reader->old_pointee);
    utstring_init(&reader->new_pointee);
    return reader;
}

void hit_value_reader_free(struct hit_value_reader *reader)
{
    if (!reader)
        return;
    accessed_as_cache_free(reader->accessed_as_cache);
    utstring_done(&reader->field);
    utstring_done(&reader->path);
    utstring_done(&reader->old);
    utstring_done(&reader->new);
    utstring_done(&reader->brief_old);
    utstring_done(&reader->brief_new);
    utstring_done(&reader->old_pointee);
    utstring_done(&reader->new_pointee);
    free(reader);
}

/* Finds the range of the record's bytes that changed or, if none did, that the instruction
 * touched. */
static void find_touched(const struct hit_event *record, const struct access_insn *access_insn,
                         bool is_typed, size_t *start, size_t *end)
{
    size_t first = 0, last = record->size;

    if (record->flags & HIT_LARGE) {
        const struct large_values *fp_registers = hit_large_values(record);
        /* With no type known, the width of the access is the best guess at the width of the
         * value. */
        const bool is_whole =
            !is_typed && fp_registers->accessed_size && fp_registers->accessed_size <= VALUE_MAX;

        *start = (is_whole ? fp_registers->accessed_address : fp_registers->touched_address) -
                 record->address;
        *end = *start + (is_whole ? fp_registers->accessed_size : fp_registers->touched_size);
        return;
    }
    if (record_has_both_values(record) && !((record->flags & HIT_UNCERTAIN) && access_insn->size)) {
        while (first < last && record->old.bytes[first] == record->new.bytes[first])
            first++;
        while (first < last && record->old.bytes[last - 1] == record->new.bytes[last - 1])
            last--;
    } else {
        first = last;
    }
    if (first == last) {
        first = 0;
        last = record->size;
        if (access_insn->size) {
            first = MAX(access_insn->address, record->address) - record->address;
            last = MIN(access_insn->address + access_insn->size - record->address, record->size);
        }
    }
    *start = first;
    *end = last;
}

static void name_field(struct hit_value_reader *reader, const char *name)
{
    const char *path = utstring_body(&reader->path);

    reader->hit->field = name;
    if (!name || !*path)
        return;
    utstring_clear(&reader->field);
    /* The member of *p is p->member. */
    if (*name == '*' && *path == '.' && !strpbrk(name + 1, "*(+"))
        utstring_printf(&reader->field, "%s->%s", name + 1, path + 1);
    else
        utstring_printf(&reader->field, *name == '*' || strchr(name, '@') ? "(%s)%s" : "%s%s", name,
                        path);
    reader->hit->field = utstring_body(&reader->field);
}

static const char *format_value(const struct hit_source *source, const struct object *object,
                                const uint8_t *bytes, UT_string *text)
{
    utstring_clear(text);
    object_format(source->process->space, object, bytes, text);
    return utstring_body(text);
}

static bool is_in_record(const struct object *part, const struct hit_event *record)
{
    return part->address >= record->address &&
           part->address + part->size <= record->address + record->size;
}

/* Names the bytes at a raw address after what the instruction treated them as. The record's bytes
 * from `start` to `end` were touched. */
static void name_by_accessed_as(struct hit_value_reader *reader,
                                const struct accessed_as *accessed_as,
                                const struct hit_event *record, size_t start, size_t end,
                                struct object *part)
{
    const bool compares = start < end && end <= record->size && record_has_both_values(record);
    struct object member = accessed_as->scalar;

    reader->hit->field = accessed_as->name;
    if (!member.type && accessed_as->whole.type) {
        value_narrow(reader->hit->arch, &accessed_as->whole,
                     record->address + start - accessed_as->whole.address, end - start,
                     compares ? hit_old(record) + start : NULL,
                     compares ? hit_new(record) + start : NULL, &member, &reader->path);
        if (utstring_len(&reader->path) || is_in_record(&member, record)) {
            utstring_clear(&reader->field);
            accessed_as_name_member(accessed_as, utstring_body(&reader->path), &reader->field);
            reader->hit->field = utstring_body(&reader->field);
        }
    }
    if (member.type && is_in_record(&member, record))
        *part = member;
}

/* Finds the innermost member that contains the byte at `offset`. For a character in an array, it
 * finds the whole array. */
static void find_member(struct hit_value_reader *reader, const struct object *whole, size_t offset,
                        const uint8_t *old, const uint8_t *new, struct object *member)
{
    const struct arch *arch = reader->hit->arch;
    UT_string *path = &reader->path;

    utstring_clear(path);
    value_narrow(arch, whole, offset, 1, old + offset, new + offset, member, path);
    if (member->type->kind != TYPE_CHARACTER || !path->i || path->d[path->i - 1] != ']')
        return;

    const bool is_first = !strcmp(strrchr(path->d, '['), "[0]");
    utstring_clear(path);
    value_narrow(arch, whole, offset - !is_first, 2, NULL, NULL, member, path);
}

/* `holder` is the innermost object around `address`. */
static bool is_padding(const struct object *holder, uint64_t address)
{
    const struct type *type = holder->type;

    for (size_t i = 0; type->kind == TYPE_STRUCT && i < type->count; i++)
        if (ranges_overlap(holder->address + type->members[i].offset, type->members[i].size,
                           address, 1))
            return false;
    return type->kind == TYPE_STRUCT;
}

static void add_member(const struct hit_value_reader *reader, const struct object *member,
                       const uint8_t *bytes, UT_string *text)
{
    utstring_printf(text, "%s = ", utstring_body(&reader->path));
    value_format(reader->hit->arch, member, bytes, text);
    utstring_printf(text, ", ");
}

/* Makes short forms of two long values, with only the members that differ. If the values are equal,
 * it shows the members that were touched, from `start` to `end`. */
static void abridge(struct hit_value_reader *reader, const struct object *whole, const uint8_t *old,
                    const uint8_t *new, size_t start, size_t end)
{
    const bool is_same = !memcmp(old, new, whole->size);
    struct object member, previous = {0};
    size_t count = 0;

    start = is_same ? start : 0;
    end = is_same ? MIN(end, whole->size) : whole->size;
    utstring_clear(&reader->brief_old);
    utstring_clear(&reader->brief_new);
    utstring_printf(&reader->brief_old, "{");
    utstring_printf(&reader->brief_new, "{");
    for (size_t offset = start; offset < end && count < BRIEF_MEMBERS_MAX; offset++) {
        if (!is_same && old[offset] == new[offset])
            continue;
        find_member(reader, whole, offset, old, new, &member);
        if (is_padding(&member, whole->address + offset) ||
            (member.address == previous.address && member.bit_offset == previous.bit_offset))
            continue;
        if (!utstring_len(&reader->path))
            return;
        add_member(reader, &member, old + (member.address - whole->address), &reader->brief_old);
        add_member(reader, &member, new + (member.address - whole->address), &reader->brief_new);
        previous = member;
        count++;
    }
    if (!count)
        return;
    utstring_printf(&reader->brief_old, "...}");
    utstring_printf(&reader->brief_new, "...}");
    reader->hit->brief_old = utstring_body(&reader->brief_old);
    reader->hit->brief_new = utstring_body(&reader->brief_new);
}

/* An optional is shown whole, since its flag and its content mean little apart. */
static bool is_optional(const struct type *type)
{
    const struct library_type *library = type->kind == TYPE_STRUCT ? library_type_of(type) : NULL;

    return library && library->kind == LIBRARY_OPTIONAL;
}

void hit_value_read(struct hit_value_reader *reader, const struct hit_source *source,
                    const struct hit_event *record, const struct access_insn *access_insn,
                    struct hit *hit)
{
    const struct arch *arch = hit->arch;
    const bool is_whole = record->size == source->object->size;
    struct object whole = *source->object, part;
    size_t start, end;

    reader->hit = hit;
    if (whole.is_thread_local)
        whole.address = is_whole ? record->address
                                 : whole.address + record->registers.value[arch->thread_pointer];
    find_touched(record, access_insn, whole.type, &start, &end);
    const bool compares = start < end && end <= record->size && record_has_both_values(record);
    utstring_clear(&reader->path);
    part = whole;
    if (whole.type && !whole.bit_size && !(is_whole && is_optional(whole.type)))
        value_narrow(arch, &whole, record->address + start - whole.address, end - start,
                     compares ? hit_old(record) + start : NULL,
                     compares ? hit_new(record) + start : NULL, &part, &reader->path);
    /* For a large watch, the record holds only the bytes around the access. */
    if (!is_in_record(&part, record) || (!part.type && part.size > VALUE_MAX)) {
        start = MIN(start, record->size);
        part = (struct object){.address = record->address + start,
                               .size = MIN(end, record->size) - start};
    }
    name_field(reader, source->name);

    const struct accessed_as *accessed_as =
        accessed_as_find(reader->accessed_as_cache, source, record, access_insn);
    if (accessed_as && !whole.type && !source->name)
        name_by_accessed_as(reader, accessed_as, record, start, end, &part);
    else if (accessed_as && (accessed_as->differs || accessed_as->is_out_of_bounds))
        hit->accessed_as = accessed_as->name;
    hit->is_out_of_bounds = accessed_as && accessed_as->is_out_of_bounds;

    const size_t offset = part.address - record->address;
    hit->address = part.address;
    hit->size = part.size;
    if (part.size <= sizeof(uint64_t) &&
        (!part.type || part.type->kind == TYPE_INTEGER || part.type->kind == TYPE_ENUM))
        hit->integer_bits = part.bit_size ?: 8 * part.size;
    if (!(record->flags & HIT_NO_OLD)) {
        hit->old = format_value(source, &part, hit_old(record) + offset, &reader->old);
        hit->old_pointee =
            pointee_describe(source->process, part.type, hit->old, NULL, &reader->old_pointee);
    }
    if (!(record->flags & HIT_NO_NEW)) {
        hit->new = format_value(source, &part, hit_new(record) + offset, &reader->new);
        hit->new_pointee =
            pointee_describe(source->process, part.type, hit->new, NULL, &reader->new_pointee);
    }
    if (hit->old && hit->new && utstring_len(&reader->new) > LONG_VALUE &&part.type &&
        (part.type->kind == TYPE_STRUCT || part.type->kind == TYPE_ARRAY))
        abridge(reader, &part, hit_old(record) + offset, hit_new(record) + offset,
                MAX(start, offset) - offset, MAX(end, offset) - offset);
}
