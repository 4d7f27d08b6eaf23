/* Symbolic execution: tracks what registers and stack slots hold after some instructions, in terms
 * of the registers before them. */
#pragma once

#include "arch/arch.h"

enum { ORIGIN_CONSTANT = ARCH_MAX_REGISTERS, ORIGIN_UNKNOWN = REGISTER_NONE };
enum { SYMBOLIC_MAX_LOADS = 2, SYMBOLIC_MAX_SLOTS = 40 };

/* The initial value of the register `origin`, plus offsets[0]. For each of `loads`, the value is
 * then replaced by the word at that address, plus the next offset. */
struct symbolic_value {
    int16_t origin, loads;
    int32_t offsets[SYMBOLIC_MAX_LOADS + 1];
};

struct symbolic_state {
    struct symbolic_value registers[ARCH_MAX_REGISTERS];
    struct {
        struct symbolic_value address, content;
    } slots[SYMBOLIC_MAX_SLOTS];
    size_t slot_count;
    struct symbolic_value sp_at_call; /* the stack pointer at the most recent call */
};

static inline struct symbolic_value symbolic_value_of(int origin)
{
    return (struct symbolic_value){.origin = (int16_t)origin};
}

struct symbolic_value symbolic_value_plus(struct symbolic_value value, int64_t offset);
/* Whether `a` is `b` plus a constant, which is stored in `*distance`. False if either is
 * unknown. */
bool symbolic_value_distance(struct symbolic_value a, struct symbolic_value b, int64_t *distance);
bool symbolic_value_equal(struct symbolic_value a, struct symbolic_value b);

/* Starts with every register holding its own initial value. */
void symbolic_begin(struct symbolic_state *state);
struct symbolic_value symbolic_load(const struct symbolic_state *state,
                                    struct symbolic_value address);
/* Executes one instruction. A call is treated as if it had already returned. */
void symbolic_run(struct symbolic_state *state, const struct arch *arch, const struct insn *insn);
/* Applies the effect of a call: all registers that are not callee-saved become unknown. */
void symbolic_call(struct symbolic_state *state, const struct arch *arch);
