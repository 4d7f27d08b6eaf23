/* The kernel interfaces that give a traced thread a hardware slot, which stops it when it traps. */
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
    /* Sets the slot in a stopped thread. After any error but ERROR_NO_SLOT, the next back end is
     * tried. */
    struct error *(*open)(const struct target *target, struct thread *thread, struct slot *slot);
    /* Clears the slot. The thread is stopped, or can no longer be stopped. */
    void (*close)(struct thread *thread, struct slot *slot);
    /* How often the slot has trapped since the last call. It is asked at each stop and step. */
    uint64_t (*fired)(struct thread *thread, struct slot *slot);
    /* Whether `fired` is about to report a trap. Only perf can tell that of a running thread. NULL
     * for slots that trap before the instruction. */
    bool (*is_pending)(const struct thread *thread, const struct slot *slot);
    /* Switches a slot off and on. A slot that traps before the instruction would trap again for
     * ever, so it is switched off for one step. NULL for slots that trap afterwards. */
    void (*enable)(struct thread *thread, struct slot *slot, bool enabled);
};

/* The `fired` of slots that trap before the instruction. The address that the kernel reports for a
 * wide access may lie outside the slot. So every data slot counts as fired at a data trap, and the
 * step then shows which were touched. */
uint64_t slot_may_have_signalled(struct thread *thread, struct slot *slot);

extern const struct slot_backend perf_slots, x86_debug_registers, regset_slots,
    ppc64_watch_registers;
