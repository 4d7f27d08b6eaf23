/* Works out, from the stop at which a program fails, which value was bad and where it came from. */
#pragma once

#include "client/lib/analysis/crash.h"
#include "client/lib/why/slice/lead.h"

enum failure_kind {
    FAILURE_BAD_VALUE,    /* `leads` say where it came from */
    FAILURE_ASSERTION,    /* `leads` are what its test read */
    FAILURE_IN_ALLOCATOR, /* `leads` are the allocator's words that may be damaged */
    FAILURE_OVERRUN,      /* the failing code ran past its memory; `leads` are its length */
    FAILURE_STACK_OVERFLOW,
    FAILURE_ABORT,
    FAILURE_UNKNOWN,
};

struct failure {
    enum failure_kind kind;
    const char *subject; /* the bad value in words: "the bad pointer" */
    struct stack *stack;
    uint64_t sp;
    struct leads leads;

    /* The address that could not be accessed, or 0. */
    uint64_t fault_address;
    bool is_write;
    bool may_be_freed; /* that address is near other memory, so it may have been mapped once */
    /* A word that may explain the failure if the leads do not: the register that held the bad value
     * may have been restored from it. NULL if there is none. */
    const struct lead *saved_register;

    /* If it failed in free or realloc: where their argument came from. */
    struct leads freed;
    uint64_t freed_pointer; /* 0 if unknown */
    bool is_freed_pointer_mapped;
};

/* These are for a stopped thread. The evidence owns the result. */
NEVER_NULL struct failure *failure_of_crash(const struct subject *subject,
                                            const struct crash *crash);
/* The failure is that the object `what` has the value that it has now. */
MUST_USE struct error *failure_of_value(const struct subject *subject,
                                        const struct registers *registers, unsigned inline_depth,
                                        const char *what, struct failure **failure);

/* Whether the two are the same failure, on the same words. */
bool failures_match(const struct failure *a, const struct failure *b);
