/* Makes the types that need no DWARF, and writes the name of any type. */
#include "debuginfo/types/type.h"

#include <dwarf.h>
#include <inttypes.h>

#include "base/text.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/parents.h"

const struct type type_void = {TYPE_VOID, .name = "void"};
const struct type type_bool = {TYPE_BOOLEAN, 1, .name = "bool"};
const struct type type_float = {TYPE_FLOAT, 4, .name = "float"};
const struct type type_double = {TYPE_FLOAT, 8, .name = "double"};
const struct type type_unknown = {TYPE_OPAQUE, .is_incomplete = true, .name = "<unknown type>"};

const struct type *type_integer(uint64_t size, bool is_signed)
{
    static const struct type integers[][2] = {
        {{TYPE_INTEGER, 1, .name = "unsigned char"},
         {TYPE_INTEGER, 1, true, .name = "signed char"}},
        {{TYPE_INTEGER, 2, .name = "unsigned short"}, {TYPE_INTEGER, 2, true, .name = "short"}},
        {{TYPE_INTEGER, 4, .name = "unsigned int"}, {TYPE_INTEGER, 4, true, .name = "int"}},
        {{TYPE_INTEGER, 8, .name = "unsigned long"}, {TYPE_INTEGER, 8, true, .name = "long"}},
        {{TYPE_INTEGER, 16, .name = "unsigned __int128"},
         {TYPE_INTEGER, 16, true, .name = "__int128"}},
    };

    return &integers[__builtin_ctzll(size)][is_signed];
}

const struct type *type_char(const struct arch *arch)
{
    static const struct type characters[] = {{TYPE_CHARACTER, 1, true, .name = "char"},
                                             {TYPE_CHARACTER, 1, .name = "char"}};

    return &characters[arch->char_is_unsigned];
}

const struct type *type_pointer_to(UT_array *pool, const struct arch *arch,
                                   const struct type *target)
{
    return POOL_NEW(pool, struct type, TYPE_POINTER, arch->word_size, .is_temporary = true,
                    .target = target);
}

const struct type *type_array_of(UT_array *pool, const struct type *element, uint64_t count)
{
    uint64_t size;

    if (__builtin_mul_overflow(element->size, count, &size) || element->depth >= TYPE_MAX_DEPTH)
        return &type_unknown;
    return POOL_NEW(pool, struct type, TYPE_ARRAY, size,
                    .is_incomplete = !count || element->is_incomplete, .is_temporary = true,
                    .depth = element->depth + 1, .target = element, .count = count);
}

const struct type *type_untyped(UT_array *pool, uint64_t size)
{
    const bool is_number = size && size <= 8;
    struct type *type = POOL_NEW(pool, struct type, is_number ? TYPE_INTEGER : TYPE_ARRAY, size,
                                 .is_signless = true, .is_incomplete = !size, .is_temporary = true,
                                 .name = "untyped bytes");

    if (!is_number) {
        type->target = type_untyped(pool, 1);
        type->count = size;
    }
    return type;
}

const struct type *type_keep(UT_array *pool, const struct type *type)
{
    if (!type || !type->is_temporary)
        return type;
    struct type *copy = pool_keep(pool, xmemdup(type, sizeof *type));
    copy->is_temporary = false;
    copy->target = type_keep(pool, type->target);
    return copy;
}

const struct member *type_variant(const struct type *type, uint64_t tag)
{
    const struct member *otherwise = NULL;
    uint64_t mask = UINT64_MAX;

    for (size_t i = 0; i < type->count; i++) {
        const struct member *member = &type->members[i];

        if (member->kind == MEMBER_DISCRIMINANT && member->size)
            mask = UINT64_MAX >> (64 - 8 * MIN(member->size, 8));
        if (member->kind == MEMBER_VARIANT && !((member->tag ^ tag) & mask))
            return member;
        if (member->kind == MEMBER_LAST_VARIANT)
            otherwise = member;
    }
    return otherwise;
}

static uint64_t alignment_of(const struct type *type, unsigned word, int *visits)
{
    Dwarf_Die die = type->die;
    uint64_t alignment = die.addr ? die_constant(&die, DW_AT_alignment) : 0;

    if (alignment)
        return alignment;
    if (type->kind == TYPE_ARRAY)
        return alignment_of(type->target, word, visits);
    /* i386 aligns nothing to more than a word. */
    if (type->kind != TYPE_STRUCT)
        return MIN(type->size >> (type->kind == TYPE_COMPLEX) ?: 1,
                   word == 4 || type->kind == TYPE_OPAQUE ? word : 16);
    alignment = type->is_incomplete ? word : 1;
    for (size_t i = 0; i < type->count && ++*visits < 1 << 16; i++) {
        const uint64_t own =
            type->members[i].type ? alignment_of(type->members[i].type, word, visits) : 1;

        alignment = MAX(alignment, own);
    }
    /* A packed struct has a size that its members' alignment does not divide. */
    return type->size % alignment ? 1 : alignment;
}

uint64_t type_alignment(const struct type *type, unsigned word)
{
    return alignment_of(type, word, &(int){0});
}

uint64_t type_size(const struct type *type)
{
    return type->size;
}

/* The name of a type from DWARF. It is cached, since `annotate` prints one for every access. */
static const char *described_name(const struct type *type)
{
    struct name_index *name_index = type->name_index;
    Dwarf_Die die = type->name_die;
    const void **memo = name_index_memo(name_index, MEMO_NAME, (uintptr_t)die.addr);

    if (*memo)
        return *memo;

    const int tag = dwarf_tag(&die);
    const bool is_plain = !type->name || die_is_c(name_index->module, &die);
    const char *keyword = !is_plain                        ? ""
                          : tag == DW_TAG_enumeration_type ? "enum "
                          : tag == DW_TAG_union_type       ? "union "
                          : tag_is_struct(tag)             ? "struct "
                                                           : "";
    AUTO_FREE char *name = is_plain ? xasprintf("%s%s", keyword, type->name ?: "{...}")
                                    : die_qualified_name(name_index->module, &die);
    return *memo = pool_keep(name_index->pool, text_printable(name));
}

static void append_own_name(const struct type *type, UT_string *out)
{
    utstring_printf(out, "%s", type->name_die.addr ? described_name(type) : type->name ?: "{...}");
}

static void declare(const struct type *type, const char *declarator, int *budget, UT_string *out);

static void append_parameters(const struct type *function, int *budget, UT_string *out)
{
    Dwarf_Die die = function->die;
    const char *separator = "";

    utstring_printf(out, "(");
    DIE_FOREACH_CHILD (child, &die) {
        const int tag = dwarf_tag(&child);

        if (tag != DW_TAG_formal_parameter && tag != DW_TAG_unspecified_parameters)
            continue;
        utstring_printf(out, "%s", separator);
        separator = ", ";
        if (tag == DW_TAG_unspecified_parameters || *budget <= 0) {
            utstring_printf(out, "...");
            break;
        }
        declare(type_of(function->name_index, &child), "", budget, out);
    }
    utstring_printf(out, "%s)", *separator ? "" : "void");
}

/* Appends the bounds of a Fortran array, innermost dimension first. Returns the type of the
 * elements. */
static const struct type *append_bounds(const struct type *array, UT_string *out)
{
    const struct type *element =
        array->rank > 1 ? append_bounds(array->target, out) : array->target;

    utstring_printf(out, array->rank > 1 ? "," : "(");
    if (array->count && array->first_index != 1)
        utstring_printf(out, "%" PRId64 ":", array->first_index);
    if (array->count)
        utstring_printf(out, "%" PRId64, (int64_t)(array->count - 1 + array->first_index));
    else
        utstring_printf(out, ":");
    return element;
}

/* Appends a C declaration. Those are built from the inside out, and `declarator` is the part that
 * has been built so far. */
static void declare(const struct type *type, const char *declarator, int *budget, UT_string *out)
{
    const bool points = type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE;
    AUTO_TEXT(outer);

    if (--*budget < 0 || type->name ||
        !(points || type->kind == TYPE_ARRAY || type->kind == TYPE_FUNCTION)) {
        append_own_name(type, out);
        utstring_printf(out, "%s%s", *declarator && *declarator != '[' ? " " : "", declarator);
        return;
    }
    if (type->rank) {
        declare(append_bounds(type, &outer), "", budget, out);
        utstring_printf(out, " %s)%s", utstring_body(&outer), declarator);
        return;
    }
    if (points)
        utstring_printf(&outer, "%c%s", type->kind == TYPE_POINTER ? '*' : '&', declarator);
    else
        utstring_printf(&outer, *declarator == '*' || *declarator == '&' ? "(%s)" : "%s",
                        declarator);
    if (type->kind == TYPE_ARRAY)
        utstring_printf(&outer, "[%.0zu]", type->count);
    if (type->kind == TYPE_FUNCTION && type->name_index)
        append_parameters(type, budget, &outer);
    declare(type_target(type), utstring_body(&outer), budget, out);
}

void type_name(const struct type *type, UT_string *out)
{
    int budget = TYPE_MAX_DEPTH;

    declare(type, "", &budget, out);
}
