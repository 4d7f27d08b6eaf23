/* An object is a range of bytes in the target, with their type: the thing that a watch is on. */
#pragma once

#include "debuginfo/address_space/address_space.h"

enum { OBJECT_MAX_POINTERS = 8 };

/* A type from the debug info. It lives as long as the module cache. */
struct type;

/* What a watch reports. All but the first are values of a library type, which are computed from the
 * watched bytes: see debuginfo/library/view.h. */
enum view {
    VIEW_BYTES,
    VIEW_LENGTH,
    VIEW_EMPTY,
    VIEW_PLUS_ONE, /* a count that is stored as one less */
    VIEW_TEXT,     /* a string's characters, wherever they are */
};

struct object {
    uint64_t address; /* for a thread-local: the offset from each thread's thread pointer */
    uint64_t size;
    const struct type *type; /* NULL if unknown */
    /* For a bit-field. The offset counts from the low bit of the `size` bytes, as one number. */
    uint16_t bit_offset, bit_size;
    bool is_thread_local;
    /* Set for a thread-local whose block the dynamic linker allocates when a thread first uses it.
     * `address` is then the absolute address in the scope's thread. It is also set if finding that
     * address fails with ERROR_UNAVAILABLE. */
    bool is_allocated;
    struct module *module; /* the module that defines the expression's first variable, or NULL */
    /* Where the pointers and indexes are stored that were read to find the object. If one of them
     * changes, the expression means other bytes. */
    struct {
        uint64_t address, size;
    } pointers[OBJECT_MAX_POINTERS];
    size_t pointer_count;
    bool has_more_pointers; /* there were more than `pointers` has room for */

    /* Unless it is VIEW_BYTES, `type` is NULL, and the bytes lie at `view_offset` in a `viewed`. */
    enum view view;
    const struct type *viewed;
    uint64_t view_offset;
    /* For an element of a container or the content of a smart pointer, `owner_word` may be
     * the address of a word that is written when it moves or is destroyed: the owner's pointer to
     * it or, with `is_in_node`, the first word of its node. */
    bool is_in_node;
    uint64_t owner_word;
};
