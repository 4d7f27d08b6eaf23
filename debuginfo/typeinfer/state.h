/* All that is known before one instruction. */
#pragma once

#include "debuginfo/typeinfer/function.h"

enum { STATE_MAX_SLOTS = 160 };

/* A value that was put on the stack, outside any variable that lives there. */
struct slot {
    uint16_t frame, size;
    int32_t offset;
    int web;
    struct abstract_value fact;
};

/* A copy has room for only the slots that it has. */
struct state {
    struct abstract_value registers[ARCH_MAX_REGISTERS];
    size_t slot_count;
    struct slot slots[STATE_MAX_SLOTS];
    /* Followed only within a block, and never copied. */
    uint32_t known_vectors;
    struct abstract_value lanes[32][2];
};

NEVER_NULL struct state *state_copy(const struct state *state);
void state_assign(struct state *state, const struct state *source);

/* At the function's entry, or else at a step that nothing is known to lead to, from its CFI. */
void state_begin(const struct function *function, int step, struct state *state);

const struct slot *state_slot(const struct state *state, const struct abstract_value *address);
/* Forgets what those bytes held, and remembers `fact` there unless it is NULL. */
void state_store(struct state *state, const struct abstract_value *address, uint32_t size,
                 const struct abstract_value *fact, int web);

/* Takes in that a value was declared with this type. */
void state_declare(const struct function *function, const struct state *state, uint64_t pc,
                   struct abstract_value *fact, const struct type *type);
/* Takes in what a binding says of the value in its register. */
void state_bind(const struct function *function, const struct state *state, uint64_t pc,
                const struct binding *binding, struct abstract_value *fact);

/* The type of a value: as declared, or else that of a pointer to what it points at. May be NULL. */
const struct type *state_type_of(const struct function *function, const struct state *state,
                                 uint64_t pc, const struct abstract_value *fact);
/* The type of the innermost variable that is in a register before a step, or NULL. */
const struct type *state_variable_in(const struct function *function, int step, int index);

/* What holds of both values at `pc`. */
struct abstract_value state_either(const struct function *function, const struct state *state,
                                   uint64_t pc, struct abstract_value old,
                                   struct abstract_value new);
/* Keeps what also holds in `other`, before a step. With `gives_up`, what differs becomes unknown.
 * Returns whether it changed. */
bool state_join(const struct function *function, int step, struct state **copy,
                const struct state *other, bool gives_up);
