/* What registers and stack slots hold after some instructions, in terms of the state before. */
#pragma once

#include "arch/arch.h"

enum { ORIGIN_CONSTANT = ARCH_MAX_REGISTERS, ORIGIN_UNKNOWN = REGISTER_NONE };
enum { TRACED_MAX_LOADS = 2, TRACE_MAX_SLOTS = 40 };

/* A register's first value plus offsets[0]; then, for each load, the word there plus the next. */
struct traced {
    int16_t origin, loads;
    int32_t offsets[TRACED_MAX_LOADS + 1];
};

struct trace {
    struct traced registers[ARCH_MAX_REGISTERS];
    struct {
        struct traced address, content;
    } slots[TRACE_MAX_SLOTS];
    size_t slot_count;
    struct traced sp_at_call; /* at the latest one */
};

static inline struct traced traced_of(int origin)
{
    return (struct traced){.origin = (int16_t)origin};
}

struct traced traced_plus(struct traced value, int64_t offset);
/* Whether `a` is `b` plus a constant. False if they are unknown. */
bool traced_distance(struct traced a, struct traced b, int64_t *distance);
bool traced_equal(struct traced a, struct traced b);

void trace_begin(struct trace *trace);
struct traced trace_load(const struct trace *trace, struct traced address);
/* A call counts as having returned. */
void trace_run(struct trace *trace, const struct arch *arch, const struct insn *insn);
void trace_call(struct trace *trace, const struct arch *arch);
