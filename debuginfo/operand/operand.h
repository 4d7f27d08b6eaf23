/* An operand is the meaning of an expression: a type, and either where its bytes are or how its
 * value is computed. Making one reads nothing from the target. All that it points to belongs to the
 * context's pool. */
#pragma once

#include "debuginfo/dwarf/units.h"
#include "debuginfo/operand/evaluate.h"
#include "debuginfo/types/type.h"

/* The DWARF scopes around a pc. */
struct frame {
    struct loaded_module loaded;
    uint64_t pc; /* an address in the file; for an outer frame, it is inside the call instruction */
    size_t count; /* 0 without debug info */
    /* The first scope to use, after those that the scope's `inline_depth` leaves out. */
    size_t first;
    Dwarf_Die scopes[MODULE_MAX_SCOPES];
};

/* When the resulting IR will be evaluated. */
enum purpose {
    FOR_NOW,        /* evaluated at once */
    FOR_BREAKPOINT, /* evaluated at each arrival at `pc` */
    FOR_WATCH,      /* evaluated at each hit, wherever that is */
};

/* The state that is shared while one expression is analysed. */
struct context {
    const struct scope *scope;
    const struct arch *arch;
    UT_array *pool; /* owns the IR, and the types that expressions make */
    enum purpose purpose;
    uint64_t pc;      /* 0 if there are no locals */
    bool is_locating; /* the result is what to watch, whose present value does not matter */
    const struct object *watched;
    struct frame *frame;     /* caches the result of context_frame */
    bool is_checking_advice; /* a name that is not found gets no suggestions of its own */
};

/* Makes a context whose pc is that of the scope's registers. */
struct context context_new(const struct scope *scope, UT_array *pool);
NEVER_NULL struct frame *context_frame(struct context *context);

enum piece_kind {
    PIECE_ABSENT,
    PIECE_MEMORY,   /* in memory, at the address that `ir` computes */
    PIECE_WORD,     /* a computed value: the low bytes of what `ir` computes */
    PIECE_REGISTER, /* in the register with the DWARF number `column` */
    PIECE_BYTES,
    PIECE_OLD,
    PIECE_NEW,
};

/* One part of a variable. An optimising compiler may spread a variable over several places. */
struct piece {
    enum piece_kind kind;
    uint64_t size;
    const struct ir_node *ir;
    unsigned column;
    const uint8_t *bytes;
    /* For a pointer that is optimised out: what it points to, if that is known. */
    const struct operand *pointee;
    const struct piece *next;
};

/* Returns the piece that holds the byte at offset `*at`, and makes `*at` relative to that piece.
 * NULL if it is past the last one. */
const struct piece *piece_at(const struct piece *piece, uint64_t *at);

struct operand {
    const struct type *type;
    uint64_t size;
    uint16_t bit_offset, bit_size; /* as in struct object */
    struct slice label;
    struct module *module; /* as in struct object */

    /* Exactly one of these three is set. */
    const struct ir_node *value;
    const struct ir_node *address;
    const struct piece *pieces;

    bool is_thread_local; /* `address` counts from the thread pointer */
    bool is_allocated;    /* as in struct object */
    uint64_t offset;      /* into `pieces` */

    /* For a `value` that can be watched: the operand that it is computed from, and how. */
    const struct operand *source;
    enum view view;
    /* As in struct object. `owner_word` may be NULL. */
    bool is_in_node;
    const struct ir_node *owner_word;
};

struct operand operand_computed(const struct type *type, const struct ir_node *value);
struct operand operand_at(const struct type *type, const struct ir_node *address);
struct operand operand_in(const struct type *type, const struct piece *pieces);
/* The member or element that `part` describes. */
struct operand operand_part(const struct context *context, const struct operand *whole,
                            const struct member *part);

const struct ir_node *operand_thread_pointer(const struct context *context, struct slice label);
MUST_USE struct error *operand_address(const struct context *context, const struct operand *operand,
                                       const struct ir_node **address);
/* The `size` bytes at offset `at` of the operand, as an unsigned number. `size` is at most 8. */
const struct ir_node *operand_word(const struct context *context, const struct operand *operand,
                                   uint64_t at, unsigned size);

/* Turns the operand into a value, as C does for the operands of an operator: a scalar is loaded,
 * and an array becomes a pointer. */
MUST_USE struct error *operand_fetch(const struct context *context, struct operand *operand);
/* If the operand is a pointer that is optimised out, but whose target DWARF describes, replaces it
 * with that target and returns true. */
bool operand_follow_implicit(const struct context *context, struct operand *operand);
/* Replaces a pointer with the object that it points to. */
MUST_USE struct error *operand_follow(struct context *context, struct operand *operand);
/* Replaces a reference with the object that it refers to, and gives an array its present bounds. */
MUST_USE struct error *operand_resolve(struct context *context, struct operand *operand);

/* Returns the error "LABEL has the type T, PROBLEM". */
MUST_USE struct error *operand_misuse(const struct operand *operand, const char *problem);

/* Computes where the operand's bytes are now. The object's type outlives the context. */
MUST_USE struct error *operand_locate(const struct context *context, const struct operand *operand,
                                      struct object *object);
