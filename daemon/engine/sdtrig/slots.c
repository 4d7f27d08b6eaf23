/* Turns probes into the slots of a traced thread, and that thread's hits back into theirs. */
#include "daemon/engine/sdtrig/slots.h"

#include "arch/riscv/sdtrig.h"
#include "daemon/ipc/sdtrig/cover.h"

static struct error *list_slots(const struct sdtrig_device *device, const struct probe *probe,
                                struct debugd_sdtrig_set *needed)
{
    return sdtrig_cover(&device->trial, probe->state->address, probe->state->size, probe->access,
                        needed);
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
    bool fits = true;

    TRY(list_slots(device, probe, &needed));
    for (probe->slots = 0; fits && probe->slots < needed.count; probe->slots++) {
        const size_t place = find_slot(set, &needed.slots[probe->slots]);

        fits = place < DEBUGD_SDTRIG_MAX_SLOTS;
        if (fits && place == set->count)
            set->slots[set->count++] = needed.slots[probe->slots];
    }
    return fits ? NULL : sdtrig_too_few();
}

bool sdtrig_read_hit(const struct sdtrig_device *device, const struct probe *probe,
                     const struct debugd_sdtrig_set *set, const struct debugd_sdtrig_hit *hit,
                     struct probe_hit *seen)
{
    struct debugd_sdtrig_set needed;
    AUTO(error_free) struct error *error = list_slots(device, probe, &needed);
    uint32_t own = 0;

    *seen = (struct probe_hit){0};
    if (error)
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
