/* What registers and stack slots hold after some instructions, in terms of the state before. */
#pragma once

#include "arch/arch.h"

enum { ORIGIN_CONSTANT = ARCH_MAX_REGISTERS, ORIGIN_UNKNOWN = REGISTER_NONE };
enum { TERM_MAX_LOADS = 2, TRACE_MAX_SLOTS = 40 };

/* A register's first value plus offsets[0]; then, for each load, the word there plus the next. */
struct term {
    int16_t origin, loads;
    int32_t offsets[TERM_MAX_LOADS + 1];
};

struct trace {
    struct term registers[ARCH_MAX_REGISTERS];
    struct {
        struct term address, content;
    } slots[TRACE_MAX_SLOTS];
    size_t slot_count;
    struct term sp_at_call; /* at the latest one */
};

static inline struct term term_of(int origin)
{
    return (struct term){.origin = (int16_t)origin};
}

struct term term_plus(struct term term, int64_t offset);
/* Whether `a` is `b` plus a constant. False if they are unknown. */
bool term_distance(struct term a, struct term b, int64_t *distance);
bool term_equal(struct term a, struct term b);

void trace_begin(struct trace *trace);
struct term trace_load(const struct trace *trace, struct term address);
/* A call counts as having returned. */
void trace_run(struct trace *trace, const struct arch *arch, const struct insn *insn);
void trace_call(struct trace *trace, const struct arch *arch);
