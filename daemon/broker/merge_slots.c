/* Widens a slot so that it serves neighbouring watches. */
#include "daemon/broker/merge_slots.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#include "daemon/broker/bpf_dispatch.h"
#include "daemon/broker/lock.h"

/* Only slots for writes may widen. The client tells which watch was hit from the instruction's
 * registers, and a load may have overwritten the one that held its address. */
static bool may_widen(const struct slot *slot, const struct authorized_target *target)
{
    if (slot->attributes.type != PERF_TYPE_BREAKPOINT ||
        slot->attributes.bp_type != HW_BREAKPOINT_W)
        return false;
    for (const struct subscriber *subscriber = slot->subscribers; subscriber;
         subscriber = subscriber->next)
        if (!subscriber->may_widen)
            return false;
    return slot_is_current(slot, target);
}

/* Returns the smallest aligned range that covers both. Its size is 0 if no slot can be that
 * wide. */
static struct slot_range enclose(const struct slot *slot, const struct slot_range *other)
{
    const struct slot_range own = slot_range_of(&slot->attributes);
    uint64_t size = MAX(own.size, other->size);

    while (size <= arch_host()->slots.max_size && (own.address ^ other->address) >= size)
        size *= 2;
    return (struct slot_range){own.address & -size, size <= arch_host()->slots.max_size ? size : 0};
}

static void set_range(struct slot *slot, const struct slot_range *range)
{
    HOLD(&slot->pool->registry->lock);

    slot->attributes.bp_addr = range->address;
    slot->attributes.bp_len = range->size;
}

static bool widen(struct slot *slot, const struct slot_range *range)
{
    struct perf_event_attr wide = slot->attributes;
    bool is_done = true;

    wide.size = sizeof wide;
    wide.bp_addr = range->address;
    wide.bp_len = range->size;
    wide.sig_data = slot_cookie(slot);
    wide.disabled = false;
    for (const struct subscriber *subscriber = slot->subscribers; subscriber;
         subscriber = subscriber->next)
        if (subscriber->range.size != range->size)
            dispatch_mark_wider(slot->pool->registry->dispatch, subscriber->index);
    ARRAY_FOREACH (const int, event, slot->events)
        is_done &= !ioctl(*event, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &wide);
    if (is_done)
        set_range(slot, range);
    return is_done;
}

static bool widen_for(const struct authorized_target *target, const struct broker_request *request,
                      const struct slot_range *piece)
{
    struct perf_event_attr wanted = perf_slot(piece, ACCESS_WRITE);
    struct slot *chosen = NULL;

    wanted.exclude_kernel = false;
    for (struct slot *slot = target->pool->slots; slot; slot = slot->next) {
        if (!slot_is_alike(slot, request->tid, &wanted, 1) || !enclose(slot, piece).size)
            continue;
        if (slot_covers(slot, piece))
            return false;
        chosen = may_widen(slot, target) ? slot : chosen;
    }
    if (!chosen || !(request->flags & ARM_FROZEN))
        return chosen;

    const struct slot_range range = enclose(chosen, piece);
    return widen(chosen, &range);
}

static void move_subscribers(struct slot *from, struct slot *to)
{
    for (size_t left = from->subscriber_count; left; left--) {
        struct subscriber *subscriber = from->subscribers;

        subscriber->offset = slot_leave(subscriber);
        slot_join(to, subscriber);
    }
}

static bool merge_pair(const struct authorized_target *target, bool is_frozen)
{
    for (struct slot *kept = target->pool->slots; kept; kept = kept->next)
        for (struct slot *freed = kept->next; freed; freed = freed->next) {
            if (!slot_is_alike(kept, freed->tid, &freed->attributes, freed->subscriber_count) ||
                !may_widen(kept, target) || !may_widen(freed, target))
                continue;
            const struct slot_range own = slot_range_of(&freed->attributes);
            const struct slot_range both = enclose(kept, &own);
            if (!both.size)
                continue;
            if (is_frozen && !widen(kept, &both))
                return false;
            if (is_frozen)
                move_subscribers(freed, kept);
            return true;
        }
    return false;
}

bool merge_neighbours(const struct authorized_target *target, const struct broker_request *request)
{
    HOLD(&target->pool->lock);
    struct slot_range pieces[SLOTS_MAX];
    const uint64_t count = slots_cover(arch_host(), request->address, request->size, pieces);

    if (target->pid == WHOLE_MACHINE || count > SLOTS_MAX)
        return false;
    for (size_t i = 0; i < count; i++)
        if (request->access == ACCESS_WRITE && (request->flags & ARM_MAY_WIDEN) &&
            widen_for(target, request, &pieces[i]))
            return true;
    return merge_pair(target, request->flags & ARM_FROZEN);
}
