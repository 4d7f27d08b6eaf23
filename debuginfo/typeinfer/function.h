/* One function, ready for analysis: its instructions, and what DWARF says at each. */
#pragma once

#include "arch/decoder.h"
#include "debuginfo/typeinfer/statics.h"
#include "debuginfo/typeinfer/variables.h"
#include "debuginfo/typeinfer/webs.h"

enum { NO_STEP = -1 };

struct step {
    struct insn insn;
    int target;         /* the step that it jumps to, or NO_STEP */
    bool is_target;     /* of a jump, or of the function's callers */
    bool falls_through; /* to the next step */
    uint32_t bindings;  /* where its own start in `live`; they end where the next step's start */
    Dwarf_Die callee;   /* its `addr` is NULL if unknown */
    const struct type *result; /* of a call, or of a load from a spill slot, if that is known */
};

struct function {
    const struct arch *arch;
    struct module *module;
    struct statics *statics;
    uint64_t fixed; /* the registers that never change */

    struct step *steps; /* by address, and one more for the end of `live` */
    int step_count, entry;
    struct webs *webs;   /* with two stores for each step, which may store a pair */
    uint64_t first_call; /* or other end of the straight run from the entry */
    bool is_variadic, is_untracked;
    UT_array *bindings;
    uint32_t *live;       /* for each step, the indexes of the bindings of registers */
    UT_array *stack;      /* struct range, from a base and offset to the index of a binding */
    uint64_t stack_bases; /* a bit for each base in `stack` */
};

/* NULL if it is too large. */
struct function *function_new(struct decoder *decoder, struct module *module,
                              struct statics *statics, Dwarf_Die *die);
void function_free(struct function *function);
DEFINE_CLEANUP(struct function *, function_free)

static inline const struct binding *function_binding(const struct function *function, uint32_t live)
{
    return &ARRAY_DATA(const struct binding, function->bindings)[function->live[live]];
}

/* The variable that `address` is in when the code is at `pc`, given the registers there. */
bool function_find_variable(const struct function *function, const struct abstract_value *registers,
                            uint64_t pc, const struct abstract_value *address,
                            struct holder *holder);
