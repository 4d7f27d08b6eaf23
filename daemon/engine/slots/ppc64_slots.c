/* The back end that sets ppc64's data address watchpoint registers through ptrace. perf has them
 * too, but it disables one for good at the first atomic sequence that touches it. */
#include <errno.h>

#include "arch/ppc64/ppc64.h"
#include "daemon/engine/slots/backend.h"

/* From the kernel's Documentation/arch/powerpc/ptrace.rst. */
enum { DELETE_HWDEBUG = 0x87, SET_HWDEBUG = 0x88 };
enum { TRIGGER_READ = 2, TRIGGER_WRITE = 4, MODE_RANGE = 1 };

struct request {
    uint32_t version, trigger, address_mode, condition_mode;
    uint64_t start, end, condition;
};

static bool switch_on(const struct thread *thread, struct slot *slot)
{
    const struct request request = {.version = 1,
                                    .trigger = (slot->access != ACCESS_WRITE) * TRIGGER_READ |
                                               (slot->access != ACCESS_READ) * TRIGGER_WRITE,
                                    .address_mode = MODE_RANGE,
                                    .start = slot->range.address,
                                    .end = slot->range.address + slot->range.size};

    slot->handle = (int)thread_ptrace(thread, SET_HWDEBUG, 0, (uintptr_t)&request);
    return slot->handle > 0;
}

static struct error *open_slot(const struct target *target, struct thread *thread,
                               struct slot *slot)
{
    if (target->arch->elf_machine != arch_ppc64.elf_machine || !slot->range.size)
        return error_new(ERROR_UNSUPPORTED, "this CPU has no such slots");
    if (switch_on(thread, slot))
        return NULL;
    if (errno == ENODEV)
        return error_new(ERROR_UNSUPPORTED, "this CPU's watchpoint registers are switched off");
    return errno == ENOSPC ? error_new(ERROR_NO_SLOT, "too few hardware slots are free")
                           : error_errno("cannot set a watchpoint register");
}

static void close_slot(struct thread *thread, struct slot *slot)
{
    if (slot->handle > 0)
        thread_ptrace(thread, DELETE_HWDEBUG, 0, TAKE_AS(slot->handle, 0));
}

/* The kernel switches off a slot that has trapped, and the only way back is to set it again. */
static void enable(struct thread *thread, struct slot *slot, bool enabled)
{
    close_slot(thread, slot);
    if (enabled)
        switch_on(thread, slot);
}

const struct slot_backend ppc64_watch_registers = {
    .open = open_slot, .close = close_slot, .fired = slot_may_have_signalled, .enable = enable};
