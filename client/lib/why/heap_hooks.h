/* Puts the hooks of arch/allocator_hook.h before a process's allocators. They report the calls that
 * concern one address, and count all allocations. That count is the same in every run of a program
 * that has one thread, and so serves as a clock. */
#pragma once

#include "client/lib/why/slice/snapshot.h"

/* An allocation or a free of a block that holds the chosen address. */
struct heap_event {
    uint64_t order; /* for the caller to set */
    bool is_free;
    bool is_by_realloc;
    size_t allocator; /* which of the process's allocators made it */
    uint64_t address;
    uint64_t size;       /* of an allocation; 0 if the allocator's parameters do not tell */
    uint64_t moved_from; /* of an allocation by realloc: the block that it was given */
    struct stack *stack;
};

struct heap_hooks;

/* For a process that is stopped at its entry point, with its libraries loaded. Sets `*hooks` to
 * NULL if it has no allocator that can be hooked. `address` may be 0. Call heap_hooks_install next.
 */
MUST_USE struct error *heap_hooks_new(struct subject *subject, uint64_t address,
                                      struct heap_hooks **hooks);
void heap_hooks_free(struct heap_hooks *hooks);

/* The process has to map memory for the hooks, in steps of its own. While this sets `*is_stepping`,
 * call it again at the next stop after a step. Afterwards the process is stopped as it was. */
MUST_USE struct error *heap_hooks_install(struct heap_hooks *hooks, const struct stop_event *stop,
                                          bool *is_stepping);
/* Whether any allocator has been hooked. If not, the other functions must not be called. */
bool heap_hooks_are_installed(const struct heap_hooks *hooks);

/* Goes on in a child of the process, which has inherited the hooks. */
void heap_hooks_move(struct heap_hooks *hooks, struct subject *child);

/* The addresses at which to set breakpoints. Returns the count of those for blocks. */
size_t heap_hooks_block_breakpoints(const struct heap_hooks *hooks,
                                    uint64_t addresses[HOOK_AREAS_MAX]);
uint64_t heap_hooks_alarm_breakpoint(const struct heap_hooks *hooks);
/* For a thread at one of the breakpoints for blocks. Returns false for a call that one hooked
 * function has passed on to another. */
bool heap_hooks_read_event(struct heap_hooks *hooks, const struct registers *registers,
                           struct heap_event *event);

uint64_t heap_hooks_clock(const struct heap_hooks *hooks);
/* The clock at the earliest of the last few events. */
uint64_t heap_hooks_recent_clock(const struct heap_hooks *hooks);
/* Makes the process pass the alarm's breakpoint once the clock has reached `time`. */
MUST_USE struct error *heap_hooks_set_alarm(struct heap_hooks *hooks, uint64_t time);
