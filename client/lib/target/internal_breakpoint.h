/* Breakpoints that the library and the front ends set for their own purposes, and that the user
 * never sees: at the dynamic linker, at a return address, at the exits of a step range, and on a
 * pointer that a watch follows. */
#pragma once

#include "client/lib/analysis/range_exits.h"
#include "client/lib/target/process.h"

struct internal_breakpoint {
    uint64_t address;
    uint64_t size;      /* 0 for code; otherwise it stops when a pointer of this size changes */
    uint64_t lowest_sp; /* if not 0, deeper calls of the same function do not stop */
    pid_t tid;          /* the only thread that stops, or 0 for all */
    unsigned condition_hash; /* of the text of the condition that its owner adds, or 0 for none */
};

bool internal_breakpoint_equal(const struct internal_breakpoint *a,
                               const struct internal_breakpoint *b);

/* The request that sets it, stopping only the thread that hits it. The request may point to
 * `condition`, which is filled in here. */
struct watch_request internal_breakpoint_request(const struct internal_breakpoint *breakpoint,
                                                 const struct arch *arch,
                                                 struct condition *condition);

/* The breakpoints of one step, which are removed together. Each stops the whole process, and the
 * front end's `stop` handler gets that stop. A zeroed set is empty. */
struct breakpoint_set {
    size_t count;
    uint32_t ids[RANGE_EXITS_MAX];
};

/* The set must have room. After a failure it is unchanged. */
MUST_USE struct error *breakpoint_set_add(struct breakpoint_set *set, struct process *process,
                                          const struct internal_breakpoint *breakpoint,
                                          enum placement placement);
void breakpoint_set_clear(struct breakpoint_set *set, const struct process *process);
/* Whether one of the set's breakpoints has caused the stop. */
bool breakpoint_set_caused(const struct breakpoint_set *set, const struct stop_event *stop);
