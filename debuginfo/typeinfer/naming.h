/* From an operand to its address, and from that to a type. */
#pragma once

#include "debuginfo/typeinfer/state.h"

/* An access, and what the analysis goes on with. */
struct finding {
    struct typed_access access;
    struct abstract_value address;
    struct abstract_value content; /* what a load from there gives */
    int web;                       /* of a spill slot */
    bool is_resident;              /* in a variable on the stack that others may write */
};

/* base + index * scale + displacement, from the facts of the registers. */
struct abstract_value naming_sum(const struct function *function, const struct insn *insn,
                                 const struct abstract_value *registers,
                                 const struct register_sum *sum);

/* Names `size` bytes, `skip` bytes into an operand. `stored` is what is written, or NULL. */
struct finding naming_find(const struct function *function, int step, const struct state *state,
                           const struct memory_operand *operand, uint32_t skip, uint32_t size,
                           const struct abstract_value *stored);

/* Names an access to a spill slot by the type of its value, which may be NULL, if the size fits. */
bool naming_spill(const struct type *type, struct typed_access *access);
