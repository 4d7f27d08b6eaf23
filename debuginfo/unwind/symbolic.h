/* What registers and stack slots hold after some instructions, in terms of the state before. */
#pragma once

#include "arch/arch.h"

enum { ORIGIN_CONSTANT = ARCH_MAX_REGISTERS, ORIGIN_UNKNOWN = REGISTER_NONE };
enum { SYMBOLIC_MAX_LOADS = 2, SYMBOLIC_MAX_SLOTS = 40 };

/* A register's first value plus offsets[0]; then, for each load, the word there plus the next. */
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
    struct symbolic_value sp_at_call; /* at the latest one */
};

static inline struct symbolic_value symbolic_value_of(int origin)
{
    return (struct symbolic_value){.origin = (int16_t)origin};
}

struct symbolic_value symbolic_value_plus(struct symbolic_value value, int64_t offset);
/* Whether `a` is `b` plus a constant. False if they are unknown. */
bool symbolic_value_distance(struct symbolic_value a, struct symbolic_value b, int64_t *distance);
bool symbolic_value_equal(struct symbolic_value a, struct symbolic_value b);

void symbolic_begin(struct symbolic_state *trace);
struct symbolic_value symbolic_load(const struct symbolic_state *trace,
                                    struct symbolic_value address);
/* A call counts as having returned. */
void symbolic_run(struct symbolic_state *trace, const struct arch *arch, const struct insn *insn);
void symbolic_call(struct symbolic_state *trace, const struct arch *arch);
