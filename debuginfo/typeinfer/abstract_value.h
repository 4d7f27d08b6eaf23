/* An abstract value is what the analysis knows about the contents of a register or a stack slot. */
#pragma once

#include "debuginfo/typeinfer/type_layout.h"
#include "debuginfo/typeinfer/typeinfer.h"

/* Most values are an origin, plus `offset`, plus an unknown multiple of `stride`. The kind says
 * what the origin is. */
enum abstract_kind {
    ABSTRACT_UNSET,  /* a call has clobbered it, so correct code does not use it */
    ABSTRACT_NUMBER, /* the origin is zero; with a stride of 1 nothing is known */
    ABSTRACT_ENTRY,  /* the caller's value of a callee-saved register */
    ABSTRACT_CANARY,
    ABSTRACT_DISTANCE, /* the distance between two pointers, of which the first points to `target`
                        */
    ABSTRACT_CPU,      /* the kernel's offset from a per-CPU variable to this CPU's copy */
    /* The offset from the thread pointer to the module's TLS block, or to a `target`. */
    ABSTRACT_THREAD_OFFSET,
    /* The following kinds are addresses. */
    ABSTRACT_THREAD,       /* the thread pointer */
    ABSTRACT_THREAD_BLOCK, /* the module's TLS block */
    ABSTRACT_STATIC,       /* address 0 of the file */
    ABSTRACT_STACK,        /* the CFA, or where the stack pointer was after an unknown change */
    ABSTRACT_POINTER,      /* an object of type `target` */
};

struct abstract_value {
    uint8_t kind;
    uint8_t reason; /* for a number: why it is not known to be a pointer */
    uint16_t frame; /* for the stack: 0 for the CFA, or else a number for the unknown change */
    uint32_t stride;
    int64_t offset;
    const struct type *target;
    const struct type *type; /* the declared type of the value itself, or NULL */
};

/* The variable that holds some address, and the address's offset in it. */
struct enclosing_variable {
    const struct type *type;
    const char *name;
    int64_t offset;
    bool is_next; /* the variable holds the next element, but not the address itself */
    bool is_per_cpu;
    /* It is on the stack for its whole life, so other code may have its address. */
    bool has_fixed_place;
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

static inline bool abstract_is_constant(const struct abstract_value *value)
{
    return value->kind == ABSTRACT_NUMBER && !value->stride;
}

static inline bool abstract_is_address(const struct abstract_value *value)
{
    return value->kind >= ABSTRACT_THREAD;
}

bool abstract_equal(const struct abstract_value *a, const struct abstract_value *b);
/* These compute the abstract result of machine arithmetic. */
struct abstract_value abstract_moved(struct abstract_value value, int64_t distance);
struct abstract_value abstract_add(struct abstract_value a, struct abstract_value b);
struct abstract_value abstract_subtract(struct abstract_value a, struct abstract_value b);
struct abstract_value abstract_scale(struct abstract_value value, int64_t factor);
/* The low 32 bits of the value. */
struct abstract_value abstract_narrow(struct abstract_value value);

/* The join: what is true of both values. Addresses of different variables must first have been
 * turned into pointers. Joining the result with either value again changes nothing, so the analysis
 * of a loop terminates. */
struct abstract_value abstract_join(struct abstract_value old, struct abstract_value new);

/* Records that the value points `offset` bytes into a `target`, unless something more precise is
 * known already. */
void abstract_point(struct abstract_value *value, const struct type *target, int64_t offset);
