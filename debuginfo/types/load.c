/* Loads types from DWARF. A type's members and elements are loaded with it. The target of a pointer
 * is loaded only when it is asked for. */
#include <dwarf.h>

#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/parents.h"
#include "debuginfo/types/array.h"
#include "debuginfo/types/type.h"

static const struct type *load(struct name_index *name_index, Dwarf_Die *die, unsigned depth);

/* No DW_AT_type means void. */
static const struct type *load_type_of(struct name_index *name_index, Dwarf_Die *die,
                                       unsigned depth)
{
    Dwarf_Die type;

    if (die_reference(die, DW_AT_type, &type))
        return load(name_index, &type, depth + 1);
    return dwarf_hasattr_integrate(die, DW_AT_type) ? &type_unknown : &type_void;
}

static const struct type *find_definition(struct name_index *name_index,
                                          const struct type *declared, unsigned depth)
{
    Dwarf_Die die = declared->die;
    const char *name = dwarf_diename(&die);
    AUTO_FREE char *wanted = die_qualified_name(declared->name_index->module, &die);

    for (size_t cursor = 0; name && name_index_next_struct(name_index, name, &cursor, &die);) {
        AUTO_FREE char *qualified = die_qualified_name(name_index->module, &die);

        if (!strcmp(qualified, wanted))
            return load(name_index, &die, depth + 1);
    }
    return &type_unknown;
}

static const struct type *complete(struct name_index *name_index, const struct type *type,
                                   unsigned depth)
{
    if (type->kind != TYPE_STRUCT || !type->is_incomplete)
        return type;
    const void **memo = name_index_memo(name_index, MEMO_DEFINITION, (uintptr_t)type->die.addr);
    const struct type *definition = *memo ?: find_definition(name_index, type, depth);
    *memo = definition;
    return definition->is_incomplete ? type : definition;
}

/* Loads the type of a member or element, with its definition. clang defines a class only in the
 * unit that has its constructor or virtual table. */
static const struct type *load_held(struct name_index *name_index, Dwarf_Die *die, unsigned depth)
{
    return complete(name_index, load_type_of(name_index, die, depth), depth);
}

static void *keep_elements(struct type *type, const UT_array *array)
{
    type->count = utarray_len(array);
    return type->count
               ? pool_keep(type->name_index->pool, xmemdup(array->d, type->count * array->icd.sz))
               : NULL;
}

static enum type_kind kind_of_encoding(uint64_t encoding, const struct type *type)
{
    if (encoding == DW_ATE_complex_float)
        return TYPE_COMPLEX;
    if (!type->size || type->size > 16)
        return TYPE_OPAQUE;
    switch (encoding) {
    case DW_ATE_float:
        return TYPE_FLOAT;
    case DW_ATE_boolean:
        return TYPE_BOOLEAN;
    case DW_ATE_signed_char:
    case DW_ATE_unsigned_char:
        return type->size == 1 && type->name && !strcmp(type->name, "char") ? TYPE_CHARACTER
                                                                            : TYPE_INTEGER;
    case DW_ATE_signed:
    case DW_ATE_unsigned:
    case DW_ATE_UTF:
        return TYPE_INTEGER;
    default:
        return TYPE_OPAQUE;
    }
}

/* A number in the opposite byte order, which gcc's scalar_storage_order makes, is treated as opaque
 * bytes. */
static void fill_base(struct type *type)
{
    const uint64_t encoding = die_constant(&type->die, DW_AT_encoding);
    const uint64_t other_order = die_is_big_endian(&type->die) ? DW_END_little : DW_END_big;

    if (type->size == 1 || die_constant(&type->die, DW_AT_endianity) != other_order)
        type->kind = kind_of_encoding(encoding, type);
    type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
}

/* Whether an enum looks like flags: each value is a single bit, or a combination of those. A plain
 * sequence such as 0, 1, 2, 3, 4 does not count. */
static bool are_flags(const struct type *type)
{
    uint64_t bits = 0, all = 0, highest = 0;

    for (size_t i = 0; i < type->count; i++) {
        const uint64_t value = type->enumerators[i].value;

        bits |= __builtin_popcountll(value) == 1 ? value : 0;
        all |= value;
        highest = MAX(highest, value);
    }
    return bits == all && highest > type->count;
}

static void fill_enum(struct type *type, unsigned depth)
{
    const struct type *underlying = load_type_of(type->name_index, &type->die, depth);
    AUTO(array_free) UT_array *enumerators = ARRAY_NEW(struct enumerator);

    type->size = type->size ?: underlying->size;
    if (!type->size || type->size > 8)
        return;
    type->kind = TYPE_ENUM;
    type->is_signed = underlying->is_signed;
    DIE_FOREACH_CHILD (child, &type->die) {
        struct enumerator enumerator = {.name = dwarf_diename(&child)};

        if (dwarf_tag(&child) != DW_TAG_enumerator || !enumerator.name ||
            !die_number(&child, DW_AT_const_value, &enumerator.value))
            continue;
        if (underlying == &type_void && (int64_t)enumerator.value < 0)
            type->is_signed = true;
        if (type->is_signed)
            enumerator.value = sign_extend(enumerator.value, 8 * type->size);
        array_push(enumerators, &enumerator);
    }
    type->enumerators = keep_elements(type, enumerators);
    type->is_flags = are_flags(type);
}

static const struct type *load_array(struct name_index *name_index, Dwarf_Die *die, unsigned depth)
{
    AUTO(array_free) UT_array *pool = pool_new();
    struct bound_reader constants = {0};
    struct type type = *array_shape(pool, die, load_held(name_index, die, depth), &constants);

    /* clang pads a vector of three elements to four. */
    if (type.kind == TYPE_ARRAY && type.size && dwarf_hasattr(die, DW_AT_GNU_vector) &&
        die_constant(die, DW_AT_byte_size) > type.size)
        type = *type_array_of(pool, type.target,
                              die_constant(die, DW_AT_byte_size) / type.target->size);
    if (type.kind == TYPE_ARRAY &&
        (constants.has_failed || dwarf_hasattr(die, DW_AT_data_location))) {
        type.is_dynamic = type.is_incomplete = true;
        type.size = type.count = 0;
        type.name_index = name_index;
        type.die = *die;
    }
    return type.kind == TYPE_ARRAY ? type_keep(name_index->pool, &type) : &type_unknown;
}

/* A Fortran string is an array of characters whose index starts at 1. */
static void fill_string(struct type *type)
{
    static const struct type character = {TYPE_CHARACTER, 1, .name = "character"};

    type->size = dwarf_hasattr(&type->die, DW_AT_string_length) ? 0 : type->size;
    *type = (struct type){TYPE_ARRAY, type->size,           .is_incomplete = !type->size,
                          .depth = 1, .target = &character, .count = type->size,
                          .rank = 1,  .first_index = 1};
}

/* DW_AT_data_bit_offset, from DWARF 4 on, counts from the first bit of the struct. The older
 * DW_AT_bit_offset, which clang still writes, counts from the most significant bit of a storage
 * unit. */
static void place_bit_field(struct member *member, uint64_t bits)
{
    const bool big_endian = die_is_big_endian(&member->die);
    uint64_t first = 0, unit = member->type->size;

    if (!die_number(&member->die, DW_AT_data_bit_offset, &first) &&
        die_number(&member->die, DW_AT_bit_offset, &first) && !big_endian) {
        die_number(&member->die, DW_AT_byte_size, &unit);
        first = 8 * unit - first - bits;
    }
    first += 8 * member->offset;
    member->offset = first / 8;
    member->size = (first % 8 + bits + 7) / 8;
    member->bit_offset = big_endian ? 8 * member->size - first % 8 - bits : first % 8;
    member->bit_size = bits;
}

/* False if the offset is not a constant. */
static bool read_offset(Dwarf_Die *die, uint64_t *offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    if (!dwarf_attr(die, DW_AT_data_member_location, &attribute) ||
        !dwarf_formudata(&attribute, offset))
        return true;
    if (dwarf_getlocation(&attribute, &ops, &count) || count != 1 || ops->atom != DW_OP_plus_uconst)
        return false;
    *offset = ops->number;
    return true;
}

struct layout {
    struct type *type;
    UT_array *members;
    unsigned depth;
};

static void add_member(const struct layout *layout, Dwarf_Die *die, enum member_kind kind,
                       uint64_t tag)
{
    struct type *whole = layout->type;
    struct member member = {kind, dwarf_diename(die), .tag = tag, .die = *die};
    uint64_t bits;

    if (kind != MEMBER_STATIC) {
        member.type = load_held(whole->name_index, die, layout->depth);
        member.size = member.type->size;
        if (!read_offset(die, &member.offset))
            member.kind = MEMBER_VIRTUAL_BASE;
        if (die_number(die, DW_AT_bit_size, &bits)) {
            if (!type_is_integer(member.type) || !bits || bits > 8 * member.size)
                return;
            place_bit_field(&member, bits);
        }
        if (member.offset > whole->size || (member.bit_size && member.size > 16))
            return;
        /* A base class can take less room than its own size, since its padding may be reused and
         * its virtual bases lie elsewhere. */
        if (member.size > whole->size - member.offset) {
            if (member.type->kind != TYPE_STRUCT)
                return;
            member.size = whole->size - member.offset;
        }
        whole->is_empty &= member.type->is_empty;
        whole->depth = MAX(whole->depth, member.type->depth + 1);
    }
    array_push(layout->members, &member);
}

/* Reads the discriminant value of a variant, or the low 64 bits of a wider one. False for the
 * default variant, which has none. */
static bool read_tag(Dwarf_Die *variant, uint64_t *tag)
{
    const bool big_endian = die_is_big_endian(variant);
    Dwarf_Attribute attribute;
    Dwarf_Block block;

    if (dwarf_formblock(dwarf_attr(variant, DW_AT_discr_value, &attribute), &block))
        return die_number(variant, DW_AT_discr_value, tag);

    const size_t size = MIN(block.length, sizeof *tag);
    *tag = bytes_load(block.data + (big_endian ? block.length - size : 0), size, big_endian);
    return true;
}

static void add_variants(const struct layout *layout, Dwarf_Die *part)
{
    layout->type->has_variants = true;
    DIE_FOREACH_CHILD (child, part) {
        Dwarf_Die member = die_first_child(&child);
        uint64_t tag = 0;
        const bool has_tag = read_tag(&child, &tag);

        if (dwarf_tag(&child) == DW_TAG_member)
            add_member(layout, &child, MEMBER_DISCRIMINANT, 0);
        else if (dwarf_tag(&child) == DW_TAG_variant && member.addr)
            add_member(layout, &member, has_tag ? MEMBER_VARIANT : MEMBER_LAST_VARIANT, tag);
    }
}

/* clang only declares std::string and std::wstring, since the library instantiates them. Its ABI
 * fixes their size. For any other class this returns 0. */
static uint64_t size_of_declared(struct type *type)
{
    uint8_t word = 0;

    if (strncmp(type->name ?: "", "basic_string<", strlen("basic_string<")) != 0 ||
        !strstr(type->name, "::allocator<"))
        return 0;
    dwarf_diecu(&type->die, &(Dwarf_Die){0}, &word, NULL);

    AUTO_FREE char *name = die_qualified_name(type->name_index->module, &type->die);
    if (!strncmp(name, "std::__cxx11::", strlen("std::__cxx11::")))
        return 2 * word + 16;
    return strncmp(name, "std::__1::", strlen("std::__1::")) != 0 ? 0 : 3 * word;
}

static void fill_struct(struct type *type, unsigned depth)
{
    AUTO(array_free) UT_array *members = ARRAY_NEW(struct member);
    const struct layout layout = {type, members, depth};

    type->kind = TYPE_STRUCT;
    type->is_incomplete = die_is_declaration(&type->die);
    if (type->is_incomplete) {
        type->size = type->size ?: size_of_declared(type);
        return;
    }
    type->is_empty = true;
    DIE_FOREACH_CHILD (child, &type->die) {
        const int tag = dwarf_tag(&child);

        if (tag == DW_TAG_variable || (tag == DW_TAG_member && die_is_declaration(&child)))
            add_member(&layout, &child, MEMBER_STATIC, 0);
        else if (tag == DW_TAG_member || tag == DW_TAG_inheritance)
            add_member(&layout, &child, tag == DW_TAG_member ? MEMBER_FIELD : MEMBER_BASE, 0);
        else if (tag == DW_TAG_variant_part)
            add_variants(&layout, &child);
    }
    type->members = keep_elements(type, members);
}

static void fill_pointer(struct type *type, enum type_kind kind)
{
    Dwarf_Die unit;
    uint8_t size = 0;

    dwarf_diecu(&type->die, &unit, &size, NULL);
    type->size = size;
    type->kind = size == 4 || size == 8 ? kind : TYPE_OPAQUE;
}

/* clang pads an atomic struct of up to two words to a power of two, and does not say so. */
static const struct type *load_atomic(struct name_index *name_index, Dwarf_Die *die, unsigned depth)
{
    const struct type *plain = load_type_of(name_index, die, depth);
    struct type padded = *plain;
    uint8_t word = 0;

    dwarf_diecu(die, &(Dwarf_Die){0}, &word, NULL);
    if (plain->kind != TYPE_STRUCT || powerof2(plain->size) || plain->size > UINT64_C(2) * word ||
        !strstr(die_producer(die), "clang"))
        return plain;
    padded.size = UINT64_C(1) << (64 - __builtin_clzll(plain->size));
    return pool_keep(name_index->pool, xmemdup(&padded, sizeof padded));
}

static const struct type *read_type(struct name_index *name_index, Dwarf_Die *die, unsigned depth)
{
    struct type type = {TYPE_OPAQUE, .name = dwarf_diename(die), .name_index = name_index,
                        .name_die = *die, .die = *die};
    Dwarf_Attribute signature;
    Dwarf_Die definition;

    if (dwarf_formref_die(dwarf_attr(die, DW_AT_signature, &signature), &definition))
        return load(name_index, &definition, depth + 1);
    die_number(die, DW_AT_byte_size, &type.size);
    switch (dwarf_tag(die)) {
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
        return load_type_of(name_index, die, depth);
    case DW_TAG_atomic_type:
        return load_atomic(name_index, die, depth);
    case DW_TAG_array_type:
        return load_array(name_index, die, depth);
    case DW_TAG_typedef:
        type = *load_type_of(name_index, die, depth);
        type.name = dwarf_diename(die);
        type.name_die = *die;
        type.name_index = name_index;
        break;
    case DW_TAG_base_type:
        fill_base(&type);
        break;
    case DW_TAG_string_type:
        fill_string(&type);
        break;
    case DW_TAG_enumeration_type:
        fill_enum(&type, depth);
        break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        fill_struct(&type, depth);
        break;
    case DW_TAG_pointer_type:
    case DW_TAG_unspecified_type: /* nullptr_t */
        fill_pointer(&type, TYPE_POINTER);
        break;
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        fill_pointer(&type, TYPE_REFERENCE);
        break;
    case DW_TAG_ptr_to_member_type:
        fill_pointer(&type, TYPE_OPAQUE);
        type.size *= load_type_of(name_index, die, depth)->kind == TYPE_FUNCTION ? 2 : 1;
        type.name = "pointer to member";
        type.name_die.addr = NULL;
        break;
    case DW_TAG_subroutine_type:
        type.kind = TYPE_FUNCTION;
        break;
    default:
        break;
    }
    return type.depth > TYPE_MAX_DEPTH ? &type_unknown
                                       : pool_keep(name_index->pool, xmemdup(&type, sizeof type));
}

static const struct type *load(struct name_index *name_index, Dwarf_Die *die, unsigned depth)
{
    const void **memo = name_index_memo(name_index, MEMO_TYPE, (uintptr_t)die->addr);

    if (!*memo && depth < 4 * TYPE_MAX_DEPTH) {
        *memo = &type_unknown; /* ends the recursion if a type contains itself */
        *memo = read_type(name_index, die, depth);
    }
    return *memo ?: &type_unknown;
}

const struct type *type_load(struct name_index *name_index, Dwarf_Die *die)
{
    return load(name_index, die, 0);
}

const struct type *type_of(struct name_index *name_index, Dwarf_Die *die)
{
    return dwarf_hasattr_integrate(die, DW_AT_type) ? load_held(name_index, die, 0) : &type_unknown;
}

const struct type *type_target(const struct type *type)
{
    Dwarf_Die die = type->die;

    return type->target ?: load_type_of(type->name_index, &die, 0);
}

const struct type *type_complete(struct name_index *name_index, const struct type *type)
{
    return complete(name_index, type, 0);
}
