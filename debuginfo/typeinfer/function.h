/* One function, prepared for the analysis: its decoded instructions, and what DWARF says at
 * each. */
#pragma once

#include "arch/decoder.h"
#include "debuginfo/typeinfer/statics.h"
#include "debuginfo/typeinfer/variables.h"
#include "debuginfo/typeinfer/webs.h"

enum { NO_STEP = -1 };

/* One instruction. */
struct step {
    struct insn insn;
    int target;         /* the index of the instruction that it jumps to, or NO_STEP */
    bool is_target;     /* a jump leads here, or it is the function's entry */
    bool falls_through; /* execution can continue with the next instruction */
    /* Where its entries in `live` start; they end where those of the next instruction start. */
    uint32_t locations;
    Dwarf_Die callee; /* the function that it calls; `addr` is NULL if that is unknown */
    /* The type that a call returns or a load from a spill slot gives, if known. */
    const struct type *result;
};

struct function {
    const struct arch *arch;
    struct module *module;
    struct statics *statics;
    uint64_t fixed; /* a bit for each register that never changes */

    struct step *steps; /* in address order, with an extra one that marks the end of `live` */
    int step_count, entry;
    struct webs *webs; /* has two store nodes for each instruction, which may store a pair */
    /* The first call, or the first other end of the straight code after the entry. */
    uint64_t first_call;
    bool is_variadic, is_untracked;
    UT_array *locations;
    /* For each instruction, indexes of the variable locations that are in registers. */
    uint32_t *live;
    /* Each struct range here maps a base and an offset to the index of a variable location. */
    UT_array *stack;
    uint64_t stack_bases; /* a bit for each base in `stack` */
};

/* Decodes the function `die`. Returns NULL if it is too large. The caller frees the result. */
struct function *function_new(struct decoder *decoder, struct module *module,
                              struct statics *statics, Dwarf_Die *die);
void function_free(struct function *function);
DEFINE_CLEANUP(struct function *, function_free)

static inline const struct variable_location *function_location(const struct function *function,
                                                                uint32_t live)
{
    return &ARRAY_DATA(const struct variable_location, function->locations)[function->live[live]];
}

/* Finds the variable that holds `address` when the code is at `pc` with these registers. */
bool function_find_variable(const struct function *function, const struct abstract_value *registers,
                            uint64_t pc, const struct abstract_value *address,
                            struct enclosing_variable *holder);
