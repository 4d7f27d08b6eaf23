/* The abstract state before one instruction: what is known about each register and spill slot. */
#pragma once

#include "debuginfo/typeinfer/function.h"

enum { STATE_MAX_SLOTS = 160 };

/* A spill slot: a value on the stack that is outside any variable which lives there. */
struct slot {
    uint16_t frame, size;
    int32_t offset;
    int web;
    struct abstract_value value;
};

/* The result of state_copy has room only for the slots that are in use, and for no later fields. */
struct state {
    struct abstract_value registers[ARCH_MAX_REGISTERS];
    size_t slot_count;
    struct slot slots[STATE_MAX_SLOTS];
    /* The halves of vector registers. They are tracked only within a basic block, and never
     * copied. */
    uint32_t known_vectors;
    struct abstract_value lanes[32][2];
};

/* The caller frees the copy. */
NEVER_NULL struct state *state_copy(const struct state *state);
void state_assign(struct state *state, const struct state *source);

/* Sets the state at the function's entry. For any other instruction, which nothing is known to lead
 * to, it takes the state from the CFI. */
void state_begin(const struct function *function, int step, struct state *state);

/* The spill slot at `address`, or NULL. */
const struct slot *state_slot(const struct state *state, const struct abstract_value *address);
/* Forgets what the bytes at `address` held, and records the new value unless that is NULL. */
void state_store(struct state *state, const struct abstract_value *address, uint32_t size,
                 const struct abstract_value *value, int web);

/* Records that a value has this declared type. */
void state_declare(const struct function *function, const struct state *state, uint64_t pc,
                   struct abstract_value *value, const struct type *type);
/* Records what a variable's location says about the value in its register. */
void state_apply_location(const struct function *function, const struct state *state, uint64_t pc,
                          const struct variable_location *location, struct abstract_value *value);

/* The declared type of a value or, for an address without one, a pointer to the type at that
 * address. May be NULL. */
const struct type *state_type_of(const struct function *function, const struct state *state,
                                 uint64_t pc, const struct abstract_value *value);
/* The type of the innermost variable that is in the register `index` before the instruction, or
 * NULL. */
const struct type *state_variable_in(const struct function *function, int step, int index);

/* Joins two values at `pc`. Addresses of different variables become pointers to their common
 * type. */
struct abstract_value state_either(const struct function *function, const struct state *state,
                                   uint64_t pc, struct abstract_value old,
                                   struct abstract_value new);
/* Joins `other` into `*copy`, which may be reallocated, and returns whether that changed. With
 * `gives_up`, whatever differs becomes unknown. */
bool state_join(const struct function *function, int step, struct state **copy,
                const struct state *other, bool gives_up);
