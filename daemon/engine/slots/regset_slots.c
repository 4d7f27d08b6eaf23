/* The back end that sets slots through ptrace's register sets: arm64's, and those that are proposed
 * for RISC-V, which have the same layout. */
#include <errno.h>

#include "daemon/engine/slots/backend.h"

/* A register set cannot mark a slot as in use but switched off, and RISC-V's may not be able to
 * switch one off at all. So such a slot is pointed at the first page, which is never mapped. */
enum { ADDRESS_OFF = 0xff0, ADDRESS_FREE = 0xff8, COUNT_MASK = 0xff };

struct slot_set {
    uint32_t info, padding;
    struct {
        uint64_t address;
        uint32_t control, padding;
    } entries[SLOTS_MAX];
};

static unsigned set_type(const struct thread *thread, const struct slot *slot)
{
    const struct slot_rules *rules = &thread->tracee->arch->slots;

    return slot->range.size ? rules->data_set : rules->code_set;
}

static struct error *read_set(const struct thread *thread, const struct slot *slot,
                              struct slot_set *set)
{
    *set = (struct slot_set){0};
    return thread_read_set(thread, set_type(thread, slot), set, &(size_t){sizeof *set});
}

/* The kernel reserves a slot for each entry that is written, so the entries after ours are left
 * out. */
static struct error *write_entry(struct thread *thread, const struct slot *slot,
                                 struct slot_set *set, uint64_t address, uint32_t control)
{
    set->entries[slot->handle].address = address;
    set->entries[slot->handle].control = control;
    return thread_write_set(thread, set_type(thread, slot), set,
                            (char *)&set->entries[slot->handle + 1] - (char *)set);
}

static struct error *switch_on(struct thread *thread, const struct slot *slot, struct slot_set *set)
{
    uint64_t address;
    const uint32_t control = thread->tracee->arch->slots.encode(
        &slot->range, slot->access != ACCESS_WRITE, slot->access != ACCESS_READ, &address);

    return write_entry(thread, slot, set, address, control);
}

static void point_away(struct thread *thread, const struct slot *slot, uint64_t place)
{
    struct slot_set set;
    AUTO(error_free) struct error *error = read_set(thread, slot, &set);

    if (error)
        return;

    const uint32_t control = set.entries[slot->handle].control;
    error = write_entry(thread, slot, &set, place, 0);
    if (error)
        error_free(write_entry(thread, slot, &set, place, control));
}

static struct error *open_slot(const struct target *target, struct thread *thread,
                               struct slot *slot)
{
    struct slot_set set;

    if (!target->arch->slots.encode)
        return error_new(ERROR_UNSUPPORTED, "this CPU has no slots in register sets");

    AUTO(error_free) struct error *error = read_set(thread, slot, &set);
    if (error && error->code == ERROR_GONE)
        return TAKE(error);
    const int count = error ? 0 : MIN(set.info & COUNT_MASK, SLOTS_MAX);
    if (!count)
        return error_new(ERROR_UNSUPPORTED, "this kernel offers no hardware slots");
    slot->handle = 0;
    while (slot->handle < count && set.entries[slot->handle].address &&
           set.entries[slot->handle].address != ADDRESS_FREE)
        slot->handle++;
    if (slot->handle < count && (!(error = switch_on(thread, slot, &set)) || errno != ENOSPC))
        return TAKE(error);
    return error_new(ERROR_NO_SLOT, "too few hardware slots are free");
}

static void close_slot(struct thread *thread, struct slot *slot)
{
    point_away(thread, slot, ADDRESS_FREE);
}

static void enable(struct thread *thread, struct slot *slot, bool enabled)
{
    struct slot_set set;

    if (enabled)
        error_free(read_set(thread, slot, &set) ?: switch_on(thread, slot, &set));
    else
        point_away(thread, slot, ADDRESS_OFF);
}

const struct slot_backend regset_slots = {
    .open = open_slot, .close = close_slot, .fired = slot_may_have_signalled, .enable = enable};
