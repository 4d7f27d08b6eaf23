/* The back end that sets x86's debug registers through ptrace, for where perf is not allowed. */
#include <errno.h>

#include "arch/x86/stopped.h"
#include "daemon/engine/slots/backend.h"

static uint64_t get(const struct thread *thread, int number)
{
    return thread_ptrace(thread, PTRACE_PEEKUSER, X86_USER_DEBUG_REGISTERS + 8 * number, 0);
}

static bool set(const struct thread *thread, int number, uint64_t value)
{
    return !thread_ptrace(thread, PTRACE_POKEUSER, X86_USER_DEBUG_REGISTERS + 8 * number, value);
}

/* A new thread or child shows its creator's DR7, though it has no slots. So only our own bits
 * count. */
static uint64_t get_control(const struct thread *thread)
{
    return get(thread, X86_DEBUG_CONTROL) & thread->own_debug_control;
}

static struct error *open_slot(UNUSED const struct target *target, struct thread *thread,
                               struct slot *slot)
{
    if (arch_host() != &arch_x86_64)
        return error_new(ERROR_UNSUPPORTED, "this is no x86");

    errno = 0;
    const uint64_t control = get_control(thread);
    int free = 0;
    while (free < X86_SLOTS && (control & x86_slot_mask(free)))
        free++;
    slot->handle = free;
    if (free < X86_SLOTS && set(thread, free, slot->range.address) &&
        set(thread, X86_DEBUG_CONTROL,
            control | x86_slot_control(free, &slot->range, slot->access != ACCESS_WRITE))) {
        thread->own_debug_control |= x86_slot_mask(free);
        return NULL;
    }
    return !errno || errno == ENOSPC ? error_new(ERROR_NO_SLOT, "too few hardware slots are free")
                                     : error_errno("cannot set a debug register");
}

static void close_slot(struct thread *thread, struct slot *slot)
{
    thread->own_debug_control &= ~x86_slot_mask(slot->handle);
    set(thread, X86_DEBUG_CONTROL, get_control(thread));
}

static uint64_t fired(struct thread *thread, struct slot *slot)
{
    const uint64_t bit = UINT64_C(1) << slot->handle;

    if (thread->stop.kind != STOP_SLOT && thread->stop.kind != STOP_STEPPED)
        return 0;
    const uint64_t status = get(thread, X86_DEBUG_STATUS);
    return (status & bit) && set(thread, X86_DEBUG_STATUS, status & ~bit);
}

static bool is_pending(const struct thread *thread, const struct slot *slot)
{
    return thread->state == THREAD_STOPPED && thread->stop.kind == STOP_SLOT &&
           (get(thread, X86_DEBUG_STATUS) >> slot->handle & 1);
}

const struct slot_backend x86_debug_registers = {
    .open = open_slot, .close = close_slot, .fired = fired, .is_pending = is_pending};
