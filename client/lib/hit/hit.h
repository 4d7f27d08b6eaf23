/* A hit, ready to be shown: the instruction that made it, the member and its values, and a stack
 * with names. Whatever is unknown is NULL. The values are printable; other strings are raw bytes
 * from the target, and must be escaped. */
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
    enum engine_name engine;
    uint64_t time;
    uint64_t repeats; /* it also stands for so many earlier ones: see `folds` of the watch */
    pid_t pid, tid;
    int cpu;
    char thread[17];

    enum access access; /* ACCESS_ANY if it is not known whether it read or wrote */
    uint64_t address, size;
    const char *field, *old, *new;
    unsigned integer_bits; /* how wide `old` and `new` are, if they are integers; or 0 */
    /* If the values are long structs or arrays: the same with only the members that differ. */
    const char *brief_old, *brief_new;
    const char *old_pointee, *new_pointee; /* what a pointer points to: see pointee_describe */
    /* The name that the code used for the bytes, if that differs from `field`. */
    const char *accessed_as;
    /* The index in `accessed_as`, or else in `field`, lies outside its array. */
    bool is_out_of_bounds;
    bool is_uncertain;
    bool condition_failed; /* the condition could not be evaluated, so the hit is shown anyway */

    bool has_pc;
    uint64_t pc;
    const char *insn;
    uint64_t used_registers; /* a bit for each register that the instruction uses */
    bool is_by_kernel;
    const char *syscall;
    struct registers registers;
    struct stack *stack;

    size_t argument_count; /* at a breakpoint, the function's arguments */
    const struct argument *arguments;
};

/* Returns a deep copy, for hit_free. It must not outlive the session or its watch. */
NEVER_NULL struct hit *hit_copy(const struct hit *hit);
void hit_free(struct hit *hit);

/* Presents the stack bytes in a record to the unwinder. `input` points into this struct, and both
 * borrow the record. */
struct record_stack {
    struct unwind_input input;
    struct memory memory;
};

void record_stack_init(struct record_stack *stack, const struct hit_event *record,
                       enum unwind_method method);

enum hit_owner { HIT_OWNER_OWN, HIT_OWNER_NEIGHBOUR, HIT_OWNER_UNKNOWN };

/* A trap with HIT_NEARBY comes from a slot that also covers another watch. This tells whose bytes
 * the instruction touched. */
enum hit_owner hit_find_owner(const struct process *process, const struct hit_event *record);

/* The rest is for the library's own use. hit_read returns NULL for a hit that the watch's settings
 * filter out. Otherwise the reader owns the result, which is valid until the next call.
 * `fp_registers` is NULL unless the thread is stopped. */
struct hit_reader *hit_reader_new(void);
void hit_reader_free(struct hit_reader *reader);
const struct hit *hit_read(struct hit_reader *reader, const struct hit_source *source,
                           const struct process *process, enum hit_owner owner,
                           const struct hit_event *record, const struct fp_registers *fp_registers);
