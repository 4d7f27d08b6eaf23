/* Describes the types of the standard libraries of C++, Rust and Go: strings, containers, smart
 * pointers and wrappers. A description comes from DWARF and from the library's ABI. Nothing here
 * calls into the target. */
#pragma once

#include "debuginfo/types/type.h"

enum library_kind {
    LIBRARY_STRING,
    LIBRARY_VECTOR, /* any run of adjacent elements: also spans and slices */
    LIBRARY_BITS,   /* std::vector<bool> */
    LIBRARY_DEQUE,
    LIBRARY_LIST,
    LIBRARY_TREE,
    LIBRARY_HASH,
    /* The kinds from here on hold at most one value, which is called their content. */
    LIBRARY_POINTER,
    LIBRARY_OPTIONAL,
    LIBRARY_WRAPPER, /* it always holds one: an atomic, a Cell, a Mutex, a std::array */
};

enum library_vendor { VENDOR_LIBSTDCXX, VENDOR_LIBCXX, VENDOR_RUST, VENDOR_GO };

/* The members that matter. Each is one word, unless its comment says otherwise. */
enum library_field {
    FIELD_DATA,  /* points to the elements, the content, or a table of blocks or buckets */
    FIELD_END,   /* points past the last element */
    FIELD_LIMIT, /* points past the room for elements */
    FIELD_LENGTH,
    FIELD_CAPACITY, /* in a hash table, the number of buckets */
    FIELD_START,    /* in libc++'s deque, the position of the first element in the blocks */
    FIELD_HEAD,     /* the sentinel node, of any size */
    FIELD_OWNERS,   /* points to the block with the reference counts */
    FIELD_FLAG,     /* tells whether an optional is empty; it has `flag_size` bytes */
    FIELD_CONTENT,  /* the content itself, of any size */
    FIELD_COUNT,
};

enum { FIELD_ABSENT = -1 };

struct library_type {
    enum library_kind kind;
    enum library_vendor vendor;
    int64_t offsets[FIELD_COUNT];
    const struct type *element; /* or the content, or a map's mapped type */
    const struct type *key;     /* NULL unless it is a map */

    bool is_view;          /* it does not own its elements, or they never change */
    bool has_equal_keys;   /* a multimap */
    bool has_default_keys; /* its keys are ordered by std::less, or hashed by std::hash */
    uint64_t fixed_length; /* of a span that stores none */
    /* Where the content and the count of owners lie, from where the pointers to them point. */
    uint64_t content_offset, owners_offset;
    /* An optional is empty if its flag equals `flag_value` or, with `flag_means_full`, if not. */
    uint64_t flag_value;
    unsigned flag_size;
    bool flag_means_full;
};

/* NULL for any other type, and for one whose members are not as expected. The result lives as long
 * as the type's module. */
const struct library_type *library_type_of(const struct type *type);

/* The type of a borrowed text: a pointer, and then a length. It is a LIBRARY_STRING. */
const struct type *library_text_type(const struct arch *arch);

static inline bool library_has(const struct library_type *library, enum library_field field)
{
    return library->offsets[field] != FIELD_ABSENT;
}

static inline bool library_is_container(const struct library_type *library)
{
    return library && library->kind < LIBRARY_POINTER;
}

static inline bool library_has_nodes(const struct library_type *library)
{
    return library->kind >= LIBRARY_LIST && library->kind <= LIBRARY_HASH;
}

/* Whether it is a string of single bytes. */
static inline bool library_is_text(const struct library_type *library)
{
    return library && library->kind == LIBRARY_STRING && library->element->size == 1;
}

/* libc++ keeps a short string, and its length, in the bytes that otherwise hold the pointer. */
static inline bool library_is_packed_string(const struct library_type *library)
{
    return library->kind == LIBRARY_STRING && library->vendor == VENDOR_LIBCXX && !library->is_view;
}
