/* The types of a target's values. const and volatile are dropped, and a typedef is a copy of its
 * type with another name. Even with corrupt DWARF, a type never contains itself, nests at most
 * TYPE_MAX_DEPTH deep, and has all its members inside its size. Only pointers can form cycles. */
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
    TYPE_OPAQUE, /* bytes that cannot be interpreted */
};

enum member_kind {
    MEMBER_FIELD,
    MEMBER_BASE,
    MEMBER_VIRTUAL_BASE, /* its DIE has an expression that computes its address from the object's */
    MEMBER_STATIC,       /* its `type` is NULL */
    MEMBER_VARIANT, /* the variant of a Rust enum that is active when the discriminant is `tag` */
    MEMBER_LAST_VARIANT, /* the variant that is active for any other discriminant */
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
    bool is_signless;   /* bytes of unknown type, used as a number */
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
    unsigned rank; /* for a Fortran array, the number of dimensions from this one inwards; else 0 */
    int64_t first_index;
    /* The distance between the elements of a Fortran array that has gaps; else 0. Its `size` does
     * not count the gaps. */
    int64_t stride;
    const struct member *members;
    const struct enumerator *enumerators;
};

extern const struct type type_void, type_bool, type_float, type_double, type_unknown;

/* These make or return built-in types. An integer's `size` is 1, 2, 4, 8 or 16. A type that is made
 * in `pool` lives as long as that. */
const struct type *type_integer(uint64_t size, bool is_signed);
const struct type *type_char(const struct arch *arch);
const struct type *type_pointer_to(UT_array *pool, const struct arch *arch,
                                   const struct type *target);
const struct type *type_array_of(UT_array *pool, const struct type *element, uint64_t count);
/* The type for bytes whose type is unknown: an integer with `is_signless`, or for more than 8 bytes
 * an array of them. */
const struct type *type_untyped(UT_array *pool, uint64_t size);
/* If `type` is temporary, returns a copy that lives as long as `pool`. Otherwise returns `type`. */
const struct type *type_keep(UT_array *pool, const struct type *type);

/* Loads the type that a DIE describes; the module owns it. This and the next two return
 * type_unknown for what they cannot read. */
const struct type *type_load(struct name_index *name_index, Dwarf_Die *die);
/* The type of a variable, parameter or member. */
const struct type *type_of(struct name_index *name_index, Dwarf_Die *die);
/* The type that `type` points or refers to, its element type, or its return type. */
const struct type *type_target(const struct type *type);
/* If `type` is a struct that is only declared, returns its definition in this module. Otherwise, or
 * if there is none, returns `type`. */
const struct type *type_complete(struct name_index *name_index, const struct type *type);

/* The variant of a Rust enum that a discriminant selects, or NULL. */
const struct member *type_variant(const struct type *type, uint64_t tag);

/* The alignment that the ABI gives the type. `word` is the size of a pointer. */
uint64_t type_alignment(const struct type *type, unsigned word);

/* Past this much text, the rest of a value is "...". */
enum { VALUE_TEXT_MAX = 2048 };

/* Lets the caller of type_format show structs in a way of its own. `put` gets each struct, and its
 * offset in the bytes, and returns whether it has appended it. */
struct format_hook {
    bool (*put)(const struct format_hook *hook, const struct type *type, uint64_t offset);
    void *context;
    size_t limit; /* the length of the output from which the rest is "..." */
};

/* Appends the value of the part of `bytes` that `place` describes. `absent` may be NULL; it has a
 * flag for each byte that is optimised out. `hook` may be NULL too. */
void type_format(const struct arch *arch, const struct member *place, const uint8_t *bytes,
                 const bool *absent, const struct format_hook *hook, UT_string *out);
/* Appends `size` bytes as a string in quotes, until `out` has the length `limit`. */
void text_format(const uint8_t *bytes, size_t size, size_t limit, UT_string *out);

/* Whether there are gaps between the elements in any dimension. */
static inline bool type_has_gaps(const struct type *type)
{
    return type->kind == TYPE_ARRAY && (type->stride || type_has_gaps(type->target));
}

/* The distance in bytes from one element of an array to the next. */
static inline uint64_t type_step(const struct type *array)
{
    return (uint64_t)array->stride ?: array->target->size;
}

static inline bool type_is_integer(const struct type *type)
{
    return type->kind >= TYPE_INTEGER && type->kind <= TYPE_ENUM;
}

/* Fortran fills the rest of a string with blanks, and has no terminating NUL. */
static inline bool type_is_fortran_string(const struct type *type)
{
    return type->kind == TYPE_ARRAY && type->rank && type->target->kind == TYPE_CHARACTER;
}

/* Whether the member always lies at the same offset in the struct. */
static inline bool member_is_stored(const struct member *member)
{
    return member->kind == MEMBER_FIELD || member->kind == MEMBER_BASE;
}
