/* A lead is one answer to "where did this value come from?", as far as one stop of a thread can
 * tell. The evidence owns it, and it refers to nothing of the process, so it outlasts its run. */
#pragma once

#include "client/lib/why/slice/objects.h"
#include "client/lib/why/slice/walk.h"

/* Up to 8 bytes of memory, and the value that they had. */
struct word {
    uint64_t address;
    uint8_t size;
    uint64_t value;
};

/* Why a value is followed. This decides which operands of arithmetic are followed further. */
enum goal {
    GOAL_BAD_POINTER, /* the operand that is not a valid address */
    GOAL_BAD_NUMBER,  /* all operands */
    GOAL_FAILED_TEST, /* the same, and from a constant result to the branch that chose it */
    GOAL_BASE,        /* the operand that is a valid address */
};

/* A value that is being followed. */
struct trace {
    enum goal goal;
    bool has_value;
    uint64_t value;
    bool is_chosen;  /* a branch has chosen it from among several definitions */
    bool is_inexact; /* `value` was worked out from memory that may have changed since */
};

enum site_kind {
    SITE_DEFINITION, /* the instruction writes the value to `location` */
    SITE_USE,        /* `location` holds the value before the instruction */
    SITE_COPY_CALL,  /* it is the call that wrote a word */
};

/* An instruction at which to stop in another run, to see what the code alone does not tell. */
struct site {
    enum site_kind kind;
    uint64_t pc;
    uint64_t sp; /* 0 if unknown */
    struct location location;
    struct trace trace;
    /* A site in a function that has many callers counts only during the call that returns here.
     * It is 0 if any call will do. */
    uint64_t return_address;
};

/* How an instruction or a call came to access a word. */
struct memory_use {
    struct bounds bounds;
    uint64_t base;              /* the pointer from which it counted; 0 if unknown */
    const struct lead *pointer; /* where that pointer came from; may be NULL */
    struct known_object meant;  /* the struct that the code took the word to be in */
    bool is_number;             /* the code took it for an element of an array of numbers */
};

enum lead_kind {
    LEAD_WORD,   /* it was loaded from memory */
    LEAD_MADE,   /* it is a constant, or the result of arithmetic */
    LEAD_RESULT, /* a library function or an allocator returned it */
    LEAD_DOUBT,  /* one of `sites` made it, and another run must show which */
    LEAD_LOST,
};

enum word_role {
    ROLE_DATA,
    ROLE_FRAME_LINK,    /* a canary, a return address or a saved register: no statement writes it */
    ROLE_HEAP_METADATA, /* a chunk's header or a link of a free list: only malloc writes it */
};

enum memory_area { AREA_HEAP, AREA_STACK, AREA_STATIC };

struct lead {
    enum lead_kind kind;
    struct trace trace;
    struct stack *stack; /* of the instruction; NULL if there is no single one */
    uint64_t frame;      /* the CFA of that instruction's function */
    size_t site_count;   /* with LEAD_WORD, 1 if an instruction loaded it */
    const struct site *sites;
    struct frame_identity pointee; /* with LEAD_MADE: the frame whose variable it points to */
    bool is_tail_call;             /* with LEAD_RESULT: the call is a jump */
    bool may_be_copy; /* with LEAD_DOUBT: some site copies the value, and does not make it */

    /* The rest is for LEAD_WORD. */
    struct word word;
    const char *name;        /* may be NULL */
    const struct type *type; /* of exactly these bytes, or NULL */
    enum word_role role;
    enum memory_area area;
    bool is_local;         /* a slot of the loading function's own frame */
    bool is_text;          /* it lies in an array of bytes */
    bool may_be_earlier;   /* a call may have come between the load and the stop */
    bool is_in_dead_frame; /* it lay below the stack pointer */
    struct memory_use use;
    struct frame_identity owner; /* of a word on the stack */
    struct stack *owner_stack;
};

enum { LEADS_MAX = 8 };

/* A value that was computed has a lead for each operand. */
struct leads {
    size_t count;
    const struct lead *items[LEADS_MAX];
    struct stack
        *arithmetic; /* the last instruction that computed it; NULL if it was only copied */
};

static inline void leads_add(struct leads *leads, const struct lead *lead)
{
    if (leads->count < LEADS_MAX)
        leads->items[leads->count++] = lead;
}
