/* Computes the abstract address of a memory operand, and from that the type that it accesses. */
#pragma once

#include "debuginfo/typeinfer/state.h"

/* A named access, with the values that the analysis needs to continue. */
struct named_access {
    struct typed_access access;
    struct abstract_value address;
    struct abstract_value content; /* what a load from there gives */
    int web;                       /* the web of a spill slot, or NO_WEB */
    bool has_fixed_place;          /* it is in a stack variable that other code may write to */
};

/* Computes base + index * scale + displacement from the registers' abstract values. */
struct abstract_value naming_sum(const struct function *function, const struct insn *insn,
                                 const struct abstract_value *registers,
                                 const struct register_sum *sum);

/* Names the `size` bytes at offset `skip` of a memory operand. `stored` is the value that is
 * written, or NULL. */
struct named_access naming_find(const struct function *function, int step,
                                const struct state *state, const struct memory_operand *operand,
                                uint32_t skip, uint32_t size, const struct abstract_value *stored);

/* Names an access to a spill slot after the type of its value. False if `type` is NULL or has
 * another size. */
bool naming_spill(const struct type *type, struct typed_access *access);
