/* Ways to get one hardware slot of one thread, which stops the thread when it traps. */
#pragma once

#include "arch/slots.h"
#include "daemon/engine/target.h"

struct slot {
    struct slot_range range;
    enum access access;
    int handle;
    uint64_t count;
};

struct slot_backend {
    /* The thread is stopped. ERROR_NO_SLOT is final; after any other, the next back end is tried.
     */
    struct error *(*open)(const struct target *target, struct thread *thread, struct slot *slot);
    /* The thread is stopped, or beyond stopping. */
    void (*close)(struct thread *thread, struct slot *slot);
    /* How often it has trapped since the last call. Asked at every stop, and after every step. */
    uint64_t (*fired)(struct thread *thread, struct slot *slot);
    /* For slots that trap before the instruction, and again until they are switched off for a step.
     * NULL where the thread can simply go on. */
    void (*enable)(struct thread *thread, struct slot *slot, bool enabled);
};

/* A `fired` for such slots. The address of a wide access may lie outside the slot, so every data
 * slot answers for a data trap, and the step tells which were touched. */
uint64_t slot_may_have_signalled(struct thread *thread, struct slot *slot);

extern const struct slot_backend perf_slots, x86_debug_registers, regset_slots,
    ppc64_watch_registers;
