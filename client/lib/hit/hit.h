/* A hit as people want it: the instruction to blame, the member and its values, and a named stack.
 * What is unknown is NULL. Strings are raw bytes, but for the values. */
#pragma once

#include "client/lib/analysis/stack_cache.h"
#include "proto/event.h"

struct hit_source;
struct process;
struct watch;
struct fp_registers;

struct argument {
    const char *name, *value;
    const char *pointee; /* see pointee_describe */
};

struct hit {
    const struct watch *watch;
    const char *what; /* the watch's expression or location, as the user typed it */
    const struct arch *arch;
    enum engine_kind engine;
    uint64_t time;
    pid_t pid, tid;
    int cpu;
    char thread[17];

    enum access access; /* ACCESS_ANY if it is not known whether it read or wrote */
    uint64_t address, size;
    const char *field, *old, *new;
    unsigned integer_bits; /* how wide `old` and `new` are, if they are integers; or 0 */
    /* Where those are long: the same, with only the members that differ. */
    const char *brief_old, *brief_new;
    const char *old_pointee, *new_pointee; /* of a pointer: see pointee_describe */
    const char *accessed_as; /* what the code took the bytes for, if that is not `field` */
    bool is_out_of_bounds; /* the index in `accessed_as`, or else in `field`, has left its array */
    bool is_uncertain;
    bool condition_failed; /* it could not be worked out, so the hit is shown */

    bool has_pc;
    uint64_t pc;
    const char *insn;
    uint64_t used_registers; /* by the instruction: a bit each */
    bool is_by_kernel;
    const char *syscall;
    struct registers registers;
    struct stack *stack;

    size_t argument_count; /* of the function at a breakpoint */
    const struct argument *arguments;
};

/* A copy that lasts until hit_free, but not beyond the session or its watch. */
NEVER_NULL struct hit *hit_copy(const struct hit *hit);
void hit_free(struct hit *hit);

/* The stack bytes of a hit or of a captured thread, to unwind. `input` points into it. */
struct record_stack {
    struct unwind_input input;
    struct memory memory;
};

void record_stack_init(struct record_stack *stack, const struct hit_event *record,
                       enum unwind_method method);

enum hit_owner { HIT_OWNER_OWN, HIT_OWNER_NEIGHBOUR, HIT_OWNER_UNKNOWN };

/* Whose bytes a trap with HIT_NEARBY was for. */
enum hit_owner hit_find_owner(const struct process *process, const struct hit_event *record);

/* For the library's own use. hit_read returns NULL for a hit that the watch's settings hide, and
 * otherwise one that lasts until the next call. `fp_registers` is NULL unless the thread is held.
 */
struct hit_reader *hit_reader_new(void);
void hit_reader_free(struct hit_reader *reader);
const struct hit *hit_read(struct hit_reader *reader, const struct hit_source *source,
                           const struct process *process, enum hit_owner owner,
                           const struct hit_event *record, const struct fp_registers *fp_registers);
