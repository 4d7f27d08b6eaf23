/* Finds the variable or struct that an address lies in, and whether a write has left it. */
#pragma once

#include "client/lib/why/slice/snapshot.h"
#include "debuginfo/types/object.h"

struct known_object {
    uint64_t start, size;    /* `size` is 0 if no object is known */
    const struct type *type; /* may be NULL */
    const char *name;        /* of the variable, or of the pointer to the object; may be NULL */
    bool is_variable;        /* otherwise it is what a pointer points to, and more may follow it */
};

/* Looks among the static variables, the locals of the snapshot's frames, and the structs that those
 * locals point to. */
struct known_object object_at(const struct snapshot *snapshot, uint64_t address);

/* Names some bytes of an object, as in "c->peer". Returns NULL if it has no name. */
const char *object_name_part(const struct snapshot *snapshot, const struct known_object *object,
                             uint64_t address, uint64_t size);
/* The type of the innermost member or element that holds the bytes, or NULL. */
const struct type *object_part_type(const struct snapshot *snapshot,
                                    const struct known_object *object, uint64_t address,
                                    uint64_t size);

enum bounds_kind {
    BOUNDS_UNKNOWN,
    BOUNDS_WITHIN,       /* both addresses are in one array */
    BOUNDS_WHOLE_STRUCT, /* it writes whole structs */
    BOUNDS_OVERRUN,
};

struct bounds {
    enum bounds_kind kind;
    const char *array; /* the name of what it has overrun, or NULL */
};

/* Judges a write that starts at `start`, in `object`, and reaches `address`. `size` is its length
 * if it may be meant for whole structs, and otherwise 0. */
struct bounds object_bounds(const struct snapshot *snapshot, const struct known_object *object,
                            uint64_t start, uint64_t size, uint64_t address);

/* The call of a function whose frame holds an address. It is all zero if there is none. */
struct frame_identity {
    uint64_t cfa, function;
};

/* Sets `*frame` to its index among the snapshot's frames. */
struct frame_identity frame_holding(const struct snapshot *snapshot, uint64_t address,
                                    size_t *frame);

/* Whether the type is an array of bytes. It may be NULL. */
bool type_is_byte_array(const struct type *type);
