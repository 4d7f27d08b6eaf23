/* Turns probes into slots of the RISC-V kernel module, and its hits back into those of probes. */
#include "daemon/engine/sdtrig/slots.h"

#include "arch/riscv/sdtrig.h"
#include "arch/slots.h"

/* Lists the slots that the probe needs. False if they are more than a set holds. */
static bool list_slots(const struct sdtrig_device *device, const struct probe *probe,
                       struct debugd_sdtrig_set *needed)
{
    static const uint16_t accesses[ACCESS_COUNT] = {
        [ACCESS_WRITE] = SDTRIG_STORE,
        [ACCESS_READ] = SDTRIG_LOAD,
        [ACCESS_ANY] = SDTRIG_LOAD | SDTRIG_STORE,
        [ACCESS_EXECUTE] = SDTRIG_EXECUTE,
    };
    const struct arch measured = {.slots.max_size = device->max_size};
    struct slot_range ranges[SLOTS_MAX];
    const uint64_t count =
        slots_cover(&measured, probe->state->address, probe->state->size, ranges);

    if (count > DEBUGD_SDTRIG_MAX_SLOTS)
        return false;
    needed->count = count;
    for (size_t i = 0; i < count; i++)
        needed->slots[i] = (struct debugd_sdtrig_slot){ranges[i].address, ranges[i].size ?: 1,
                                                       accesses[probe->access], device->method};
    return true;
}

/* The index of the slot in the set, or the set's count if it is not there. */
static size_t find_slot(const struct debugd_sdtrig_set *set, const struct debugd_sdtrig_slot *slot)
{
    size_t i = 0;

    while (i < set->count && memcmp(&set->slots[i], slot, sizeof *slot) != 0)
        i++;
    return i;
}

struct error *sdtrig_add_slots(const struct sdtrig_device *device, struct probe *probe,
                               struct debugd_sdtrig_set *set)
{
    struct debugd_sdtrig_set needed;
    bool fits = list_slots(device, probe, &needed);

    for (probe->slots = 0; fits && probe->slots < needed.count; probe->slots++) {
        const size_t place = find_slot(set, &needed.slots[probe->slots]);

        fits = place < DEBUGD_SDTRIG_MAX_SLOTS;
        if (fits && place == set->count)
            set->slots[set->count++] = needed.slots[probe->slots];
    }
    return fits ? NULL : error_new(ERROR_NO_SLOT, "too few hardware slots are free");
}

void sdtrig_notice_limits(const struct sdtrig_device *device, const struct probe *probe)
{
    if (probe->state->size && !device->catches_overlaps)
        probe_notice(probe, "this CPU's triggers miss an access that starts below the watched "
                            "bytes: --engine pages sees those too");
}

bool sdtrig_read_hit(const struct sdtrig_device *device, const struct probe *probe,
                     const struct debugd_sdtrig_set *set, const struct debugd_sdtrig_hit *hit,
                     struct probe_hit *seen)
{
    struct debugd_sdtrig_set needed;
    uint32_t own = 0;

    *seen = (struct probe_hit){0};
    if (!list_slots(device, probe, &needed))
        return false;
    for (const struct debugd_sdtrig_slot *slot = needed.slots; slot < needed.slots + needed.count;
         slot++) {
        const size_t place = find_slot(set, slot), offset = slot->address - probe->state->address;

        if (place == set->count)
            return false;
        own |= 1U << place;
        memcpy(seen->old.bytes + offset, &hit->before[place], slot->size);
        memcpy(seen->new.bytes + offset, &hit->after[place], slot->size);
    }
    if (!probe->state->size)
        return hit->slots & own;
    seen->flags = HIT_EXACT | (hit->access & SDTRIG_LOAD ? HIT_READ : 0) |
                  (hit->access & SDTRIG_STORE ? HIT_WRITE : 0);
    if (hit->flags & (DEBUGD_SDTRIG_AMBIGUOUS | DEBUGD_SDTRIG_RACED))
        seen->flags |= HIT_UNCERTAIN;
    /* The module could not read the bytes, because their page was not in memory. */
    if (own & ~hit->known)
        seen->flags |= HIT_NO_OLD | HIT_NO_NEW;
    return hit->slots & own;
}
