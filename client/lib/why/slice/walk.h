/* Walks backwards through the code from a stopped thread, to the instructions that can have set a
 * register or a stack slot: its reaching definitions. On the way it undoes each instruction, and so
 * knows some of the registers at each earlier point. It follows arguments into the callers, and
 * results into the functions that have returned. */
#pragma once

#include "client/lib/why/slice/library_calls.h"
#include "client/lib/why/slice/snapshot.h"

/* The moment just before an instruction ran. */
struct cursor {
    const struct flow_graph *graph;
    const struct flow_node *node;
    struct registers registers; /* those that are known */
    uint64_t cfa;               /* 0 if unknown */
    size_t frame;               /* the innermost frame of the snapshot that existed then */
    /* In a function that is not on the snapshot's stack: the call or jump that led to it. */
    const struct cursor *caller;
    bool has_other_callers; /* other calls than `caller` may have led to it too */
    /* Whether a call, or a store to an unknown address, may have come between here and the stop. */
    bool has_passed_call, has_passed_store;
};

enum location_kind {
    LOCATION_REGISTER,
    LOCATION_VECTOR,
    LOCATION_MEMORY,
    LOCATION_FLAGS,
    LOCATION_CONTROL, /* its definitions are the conditional branches that led to a point */
};

/* Where a value is. */
struct location {
    enum location_kind kind;
    uint8_t number, offset; /* of a register, and of the first byte in it */
    uint8_t size;
    uint64_t address;
};

static inline struct location location_of_register(int index, size_t size)
{
    return (struct location){LOCATION_REGISTER, .number = index, .size = size};
}

enum { DEFINITIONS_MAX = 12 };

struct definitions {
    size_t count;
    struct cursor at[DEFINITIONS_MAX]; /* a call stands for a function that is not looked into */
    bool is_partial;                   /* some path could not be followed to its definition */
    bool may_be_overwritten; /* a call or a store to an unknown address comes after one of them */
};

/* The cursor at the instruction that a frame has stopped at: for an outer frame, its call. */
bool cursor_at_frame(struct snapshot *snapshot, size_t frame, struct cursor *cursor);
/* The cursor before the instruction at `pc`, which the thread has either just run or stopped at. */
bool cursor_at_instruction(struct snapshot *snapshot, uint64_t pc, struct cursor *cursor);
/* The cursor at the call or the tail call that entered the function of `frame`. */
bool cursor_at_call_of(struct snapshot *snapshot, size_t frame, struct cursor *cursor);
/* The evidence keeps the stack. */
struct stack *cursor_stack(const struct snapshot *snapshot, const struct cursor *cursor);
/* Where the outermost call among the cursor's `caller`s returns to. It is 0 if there is no such
 * call, or if another may have led to the cursor. */
uint64_t cursor_return_address(const struct cursor *cursor);
/* What the call or tail call at the cursor calls. */
struct library_call cursor_callee(const struct snapshot *snapshot, const struct cursor *cursor);

/* The result lasts as long as the snapshot. */
NEVER_NULL const struct definitions *
walk_to_definitions(struct snapshot *snapshot, const struct cursor *from, struct location location);
/* The registers that are known at the entry of the cursor's function. */
struct registers walk_to_entry(struct snapshot *snapshot, const struct cursor *from);

/* Whether the operand is a slot of the cursor's own frame, at a fixed offset. */
bool cursor_names_slot(const struct snapshot *snapshot, const struct cursor *cursor,
                       const struct memory_operand *operand);

static inline uint64_t low_bytes(uint64_t value, size_t size)
{
    return size < sizeof value ? value & ((UINT64_C(1) << 8 * size) - 1) : value;
}

/* The instruction's operand that reads, or that writes; NULL if it has none. */
const struct memory_operand *insn_load(const struct insn *insn);
const struct memory_operand *insn_store(const struct insn *insn);
/* The sum that the instruction puts into a register, or NULL. */
const struct register_sum *insn_sum_for(const struct insn *insn, int destination);

/* The rest is in evaluate.c, which calls the walk and is called by it. */

/* Where the instruction at the cursor takes the bytes from that it writes to `location`. Its size
 * is at most that of `location`. */
struct storage cursor_source(struct snapshot *snapshot, const struct cursor *cursor,
                             struct location location);
/* The location that a register or vector register among those sources is. */
struct location location_of_storage(struct storage storage);

/* A value that was worked out from the code. */
struct estimate {
    bool is_known;
    bool used_memory; /* as it is now, which may differ from what the code read */
    uint64_t value;
};

/* The value that a location had at the cursor. */
struct estimate evaluate_location(struct snapshot *snapshot, const struct cursor *cursor,
                                  struct location location);
/* The value that the instruction at the cursor writes to a location. */
struct estimate evaluate_definition(struct snapshot *snapshot, const struct cursor *cursor,
                                    struct location location);
/* The address of one of that instruction's operands. */
struct estimate evaluate_address(struct snapshot *snapshot, const struct cursor *cursor,
                                 const struct memory_operand *operand);
