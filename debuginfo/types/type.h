/* Types, as debuginfo/ sees them. const and volatile are dropped, and a typedef is its type under
 * another name. Whatever the DWARF says, a type never holds itself, nests at most TYPE_MAX_DEPTH
 * deep, and has its members inside its size. Only pointers can lead in circles. */
#pragma once

#include "debuginfo/types/name_index.h"
#include "debuginfo/types/value.h"

enum { TYPE_MAX_DEPTH = 100 };

enum type_kind {
    TYPE_VOID,
    TYPE_INTEGER,
    TYPE_CHARACTER, /* plain char only */
    TYPE_BOOLEAN,
    TYPE_ENUM,
    TYPE_POINTER,
    TYPE_REFERENCE,
    TYPE_FLOAT,
    TYPE_COMPLEX,
    TYPE_ARRAY,
    TYPE_STRUCT, /* unions and classes too */
    TYPE_FUNCTION,
    TYPE_OPAQUE, /* just bytes */
};

enum member_kind {
    MEMBER_FIELD,
    MEMBER_BASE,
    MEMBER_VIRTUAL_BASE, /* its place is worked out from the object, by its DIE's expression */
    MEMBER_STATIC,       /* it has no `type` here */
    MEMBER_VARIANT,      /* of a Rust enum: the one that is there when the discriminant is `tag` */
    MEMBER_LAST_VARIANT, /* the one that is there otherwise */
    MEMBER_DISCRIMINANT,
};

struct member {
    enum member_kind kind;
    const char *name; /* NULL if anonymous */
    const struct type *type;
    uint64_t offset, size;         /* the bytes that it touches */
    uint16_t bit_offset, bit_size; /* as in struct object */
    uint64_t tag;
    Dwarf_Die die;
};

struct enumerator {
    const char *name;
    uint64_t value; /* sign-extended if its type is signed */
};

struct type {
    enum type_kind kind;
    uint64_t size;
    bool is_signed;
    bool is_signless;   /* bytes of no known type, taken as a number */
    bool is_incomplete; /* a struct that is only declared, or an array of unknown length */
    bool is_flags;      /* an enum whose values are combined with | */
    bool is_empty;      /* a class with no data: it has a size of 1, but may share that byte */
    bool has_variants;
    bool is_dynamic;   /* an array whose `die` says how to find its shape at run time */
    bool is_temporary; /* made by an expression, in its pool */
    unsigned depth;

    const char *name;              /* NULL if it has none */
    struct name_index *name_index; /* NULL unless it came from DWARF */
    Dwarf_Die name_die, die;       /* they differ for a typedef */

    const struct type *target; /* see type_target */
    size_t count;              /* of elements, members or enumerators */
    unsigned rank;             /* of an array of Fortran: this dimension and those inside it */
    int64_t first_index;
    const struct member *members;
    const struct enumerator *enumerators;
};

extern const struct type type_void, type_bool, type_float, type_double, type_unknown;

/* `size` is 1, 2, 4, 8 or 16. */
const struct type *type_integer(uint64_t size, bool is_signed);
const struct type *type_char(const struct arch *arch);
const struct type *type_pointer_to(UT_array *pool, const struct arch *arch,
                                   const struct type *target);
const struct type *type_array_of(UT_array *pool, const struct type *element, uint64_t count);
/* What stands in for a missing type: a signless integer, or past 8 bytes an array of them. */
const struct type *type_untyped(UT_array *pool, uint64_t size);
/* The same type, but living as long as `pool`. */
const struct type *type_keep(UT_array *pool, const struct type *type);

/* These give type_unknown for what they cannot read. */
const struct type *type_load(struct name_index *name_index, Dwarf_Die *die);
/* The type of a variable, parameter or member. */
const struct type *type_of(struct name_index *name_index, Dwarf_Die *die);
/* What it points or refers to, its element, or its result. */
const struct type *type_target(const struct type *type);
/* The definition, in this module, of a struct that is only declared; or else `type` itself. */
const struct type *type_complete(struct name_index *name_index, const struct type *type);

/* The variant of a Rust enum that a discriminant selects, or NULL. */
const struct member *type_variant(const struct type *type, uint64_t tag);

/* Appends the value of the bytes at `place`. `absent`, unless NULL, marks those that are unknown.
 */
void type_format(const struct arch *arch, const struct member *place, const uint8_t *bytes,
                 const bool *absent, UT_string *out);

static inline bool type_is_integer(const struct type *type)
{
    return type->kind >= TYPE_INTEGER && type->kind <= TYPE_ENUM;
}

/* Fortran fills the rest of a string with blanks, and has no terminating NUL. */
static inline bool type_is_fortran_string(const struct type *type)
{
    return type->kind == TYPE_ARRAY && type->rank && type->target->kind == TYPE_CHARACTER;
}

/* Whether its bytes are at a fixed place in the struct, whatever the struct's value. */
static inline bool member_is_stored(const struct member *member)
{
    return member->kind == MEMBER_FIELD || member->kind == MEMBER_BASE;
}
