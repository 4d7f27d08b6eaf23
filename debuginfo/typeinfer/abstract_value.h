/* What is known of the value in a register or a stack slot, and arithmetic on that knowledge. */
#pragma once

#include "debuginfo/typeinfer/type_layout.h"
#include "debuginfo/typeinfer/typeinfer.h"

/* Most values are some origin, plus `offset`, plus an unknown multiple of `stride`. */
enum fact_kind {
    FACT_UNSET,  /* correct code does not use it: a call has overwritten it */
    FACT_NUMBER, /* the origin is zero; with a stride of 1 nothing is known */
    FACT_ENTRY,  /* what the caller had in a register that it expects back */
    FACT_CANARY,
    FACT_DISTANCE,      /* between two pointers, the first to `target` */
    FACT_CPU,           /* the kernel's offset from a per-CPU variable to this CPU's copy */
    FACT_THREAD_OFFSET, /* from the thread pointer to the module's block, or to a `target` */
    /* Addresses. */
    FACT_THREAD,       /* the thread pointer */
    FACT_THREAD_BLOCK, /* the module's thread-locals */
    FACT_STATIC,       /* the file's address 0 */
    FACT_STACK,        /* the CFA, or where the stack pointer was after an unknown change */
    FACT_POINTER,      /* an object of type `target` */
};

struct fact {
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

static inline struct fact fact_constant(int64_t value)
{
    return (struct fact){FACT_NUMBER, REASON_COMPUTED, .offset = value};
}

static inline struct fact fact_unknown(enum access_reason reason)
{
    return (struct fact){FACT_NUMBER, reason, .stride = 1};
}

static inline struct fact fact_pointer(const struct type *target, int64_t offset)
{
    return (struct fact){FACT_POINTER, .offset = offset, .target = target};
}

static inline bool fact_is_constant(const struct fact *fact)
{
    return fact->kind == FACT_NUMBER && !fact->stride;
}

static inline bool fact_is_address(const struct fact *fact)
{
    return fact->kind >= FACT_THREAD;
}

bool fact_equal(const struct fact *a, const struct fact *b);
struct fact fact_moved(struct fact fact, int64_t distance);
struct fact fact_add(struct fact a, struct fact b);
struct fact fact_subtract(struct fact a, struct fact b);
struct fact fact_scale(struct fact fact, int64_t factor);
/* Its low 32 bits. */
struct fact fact_narrow(struct fact fact);

/* What holds of both. Addresses of different variables must have been made pointers first.
 * Joining the result with either again changes nothing, so loops come to rest. */
struct fact fact_join(struct fact old, struct fact new);

/* Takes in that it points `offset` bytes into a `target`, unless it is known better already. */
void fact_point(struct fact *fact, const struct type *target, int64_t offset);
