/* What is known of the value in a register or a stack slot, and arithmetic on that knowledge. */
#pragma once

#include "debuginfo/typeinfer/type_layout.h"
#include "debuginfo/typeinfer/typeinfer.h"

/* Most values are some origin, plus `offset`, plus an unknown multiple of `stride`. */
enum abstract_kind {
    ABSTRACT_UNSET,  /* correct code does not use it: a call has overwritten it */
    ABSTRACT_NUMBER, /* the origin is zero; with a stride of 1 nothing is known */
    ABSTRACT_ENTRY,  /* what the caller had in a register that it expects back */
    ABSTRACT_CANARY,
    ABSTRACT_DISTANCE,      /* between two pointers, the first to `target` */
    ABSTRACT_CPU,           /* the kernel's offset from a per-CPU variable to this CPU's copy */
    ABSTRACT_THREAD_OFFSET, /* from the thread pointer to the module's block, or to a `target` */
    /* Addresses. */
    ABSTRACT_THREAD,       /* the thread pointer */
    ABSTRACT_THREAD_BLOCK, /* the module's thread-locals */
    ABSTRACT_STATIC,       /* the file's address 0 */
    ABSTRACT_STACK,        /* the CFA, or where the stack pointer was after an unknown change */
    ABSTRACT_POINTER,      /* an object of type `target` */
};

struct abstract_value {
    uint8_t kind;
    uint8_t reason; /* of a number: why it is not known as a pointer */
    uint16_t frame; /* of the stack: 0 for the CFA, or else which change */
    uint32_t stride;
    int64_t offset;
    const struct type *target;
    const struct type *type; /* of the value itself, as it was declared; or NULL */
};

/* A variable, and the offset in it of some address. */
struct holder {
    const struct type *type;
    const char *name;
    int64_t offset;
    bool is_next; /* it holds the next element, and not the address itself */
    bool is_per_cpu;
    bool is_resident; /* on the stack for all its life, so its address may be known elsewhere */
};

static inline struct abstract_value abstract_constant(int64_t value)
{
    return (struct abstract_value){ABSTRACT_NUMBER, REASON_COMPUTED, .offset = value};
}

static inline struct abstract_value abstract_unknown(enum access_reason reason)
{
    return (struct abstract_value){ABSTRACT_NUMBER, reason, .stride = 1};
}

static inline struct abstract_value abstract_pointer(const struct type *target, int64_t offset)
{
    return (struct abstract_value){ABSTRACT_POINTER, .offset = offset, .target = target};
}

static inline bool abstract_is_constant(const struct abstract_value *fact)
{
    return fact->kind == ABSTRACT_NUMBER && !fact->stride;
}

static inline bool abstract_is_address(const struct abstract_value *fact)
{
    return fact->kind >= ABSTRACT_THREAD;
}

bool abstract_equal(const struct abstract_value *a, const struct abstract_value *b);
struct abstract_value abstract_moved(struct abstract_value fact, int64_t distance);
struct abstract_value abstract_add(struct abstract_value a, struct abstract_value b);
struct abstract_value abstract_subtract(struct abstract_value a, struct abstract_value b);
struct abstract_value abstract_scale(struct abstract_value fact, int64_t factor);
/* Its low 32 bits. */
struct abstract_value abstract_narrow(struct abstract_value fact);

/* What holds of both. Addresses of different variables must have been made pointers first.
 * Joining the result with either again changes nothing, so loops come to rest. */
struct abstract_value abstract_join(struct abstract_value old, struct abstract_value new);

/* Takes in that it points `offset` bytes into a `target`, unless it is known better already. */
void abstract_point(struct abstract_value *fact, const struct type *target, int64_t offset);
