/* Describes the signal that ends a process: what the thread was doing, and why that failed. The
 * same code serves a stopped thread, a record from the BPF program, and a core file. */
#pragma once

#include "client/lib/analysis/stack_cache.h"
#include "proto/event.h"

/* What is known of the thread at the moment of the signal. */
struct crash_source {
    struct address_space *space;
    struct stack_cache *stacks;
    const struct unwind_input *input; /* its `memory` must be set, and also gives libc's message */
    pid_t pid, tid;
    const char *thread; /* its name, or NULL */
    struct signal_cause cause;
};

struct crash {
    const struct arch *arch;
    pid_t pid, tid;
    char thread[17];  /* empty if unknown */
    int signal, code; /* as in siginfo_t */

    /* The address that could not be accessed. If the CPU does not report it, as x86 does not for a
     * non-canonical pointer, it is worked out from the instruction. */
    bool has_address;
    uint64_t address;
    enum access access; /* ACCESS_ANY if unknown */

    uint64_t pc;
    char insn[INSN_TEXT_MAX]; /* empty if there is no code at the pc */
    uint64_t used_registers;  /* those that the instruction reads: a bit each */
    struct registers registers;
    struct stack *stack;

    bool has_message; /* `reason` is libc's last message, and so is text from the target */
    char reason[ABORT_MESSAGE_MAX];
};

/* The results last until crash_free, but not beyond the module cache. */
NEVER_NULL struct crash *crash_new(const struct crash_source *source);
NEVER_NULL struct crash *crash_copy(const struct crash *crash);
void crash_free(struct crash *crash);
DEFINE_CLEANUP(struct crash *, crash_free)

/* Reads the `size` bytes of a target's siginfo_t. If they are too few, the cause is unknown. */
struct signal_cause signal_cause_parse(const struct arch *arch, int signal, const uint8_t *info,
                                       size_t size);
/* Returns the cause in words, such as "nothing is mapped at 0x8, as when a null pointer is
 * followed". `sp` is the thread's stack pointer. The caller frees the text. */
NEVER_NULL char *signal_cause_describe(const struct signal_cause *cause, pid_t pid, uint64_t sp);
