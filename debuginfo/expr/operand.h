/* What an expression stands for: a type, and where its bytes are or how its value is computed.
 * Making an operand reads nothing from the target. */
#pragma once

#include "debuginfo/ir/ir.h"
#include "debuginfo/types/type.h"

/* The function that a pc is in. */
struct frame {
    struct loaded_module loaded;
    uint64_t pc;  /* the file's own address; for an outer frame, inside the call */
    size_t count; /* 0 without debug info */
    size_t first; /* where the chosen one of the inlined calls starts */
    Dwarf_Die scopes[MODULE_MAX_SCOPES];
};

enum purpose {
    FOR_NOW,        /* evaluated at once */
    FOR_BREAKPOINT, /* evaluated at each arrival at `pc` */
    FOR_WATCH,      /* evaluated at each hit, wherever that is */
};

struct context {
    const struct scope *scope;
    const struct arch *arch;
    UT_array *pool; /* owns the terms, and the types that expressions make */
    enum purpose purpose;
    uint64_t pc; /* 0 if there are no locals */
    const struct object *watched;
    struct frame *frame; /* see context_frame */
};

/* Its pc is that of the scope's registers. */
struct context context_new(const struct scope *scope, UT_array *pool);
NEVER_NULL struct frame *context_frame(struct context *context);

enum piece_kind {
    PIECE_ABSENT,
    PIECE_MEMORY,   /* at the address `ir` */
    PIECE_WORD,     /* the low bytes of `ir` */
    PIECE_REGISTER, /* DWARF's `column` */
    PIECE_BYTES,
    PIECE_OLD,
    PIECE_NEW,
};

/* An optimising compiler may spread one variable over several places. */
struct piece {
    enum piece_kind kind;
    uint64_t size;
    const struct ir_node *ir;
    unsigned column;
    const uint8_t *bytes;
    const struct operand *pointee; /* what an absent pointer points to, if that is known */
    const struct piece *next;
};

/* Makes `*at` count from the piece that holds that byte. NULL past the last. */
const struct piece *piece_at(const struct piece *piece, uint64_t *at);

struct operand {
    const struct type *type;
    uint64_t size;
    uint16_t bit_offset, bit_size; /* as in struct object */
    struct slice label;
    struct module *module; /* as in struct object */

    /* One of these three is set. */
    const struct ir_node *value;
    const struct ir_node *address;
    const struct piece *pieces;

    bool is_thread_local; /* `address` counts from the thread pointer */
    bool is_allocated;    /* as in struct object */
    uint64_t offset;      /* into `pieces` */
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
/* Up to 8 of its bytes, as an unsigned number. */
const struct ir_node *operand_word(const struct context *context, const struct operand *operand,
                                   uint64_t at, unsigned size);

/* Makes it a computed number or pointer, as C does with an operator's operands. */
MUST_USE struct error *operand_fetch(const struct context *context, struct operand *operand);
/* What a pointer that the compiler has done away with points to. False if it is no such one. */
bool operand_follow_implicit(const struct context *context, struct operand *operand);
/* What a pointer points to. */
MUST_USE struct error *operand_follow(struct context *context, struct operand *operand);
/* A reference gives way to what it refers to, and an array gets the shape that it has now. */
MUST_USE struct error *operand_resolve(struct context *context, struct operand *operand);

/* "LABEL has the type T, PROBLEM". */
MUST_USE struct error *operand_misuse(const struct operand *operand, const char *problem);

/* Reads it from `scope`, and appends it as value_format would. */
MUST_USE struct error *operand_format(const struct scope *scope, const struct operand *operand,
                                      UT_string *out);
/* The variant that a Rust enum holds now, or NULL. */
const struct member *operand_variant(const struct scope *scope, const struct operand *operand);
/* Where its bytes are now. The object's type outlives the context. */
MUST_USE struct error *operand_locate(const struct context *context, const struct operand *operand,
                                      struct object *object);
