/* Turns a watch into slots of the RISC-V kernel module. */
#include "daemon/ipc/sdtrig/cover.h"

#include "arch/riscv/sdtrig.h"
#include "arch/slots.h"

struct error *sdtrig_too_few(void)
{
    return error_new(ERROR_NO_SLOT, "too few hardware slots are free");
}

struct error *sdtrig_cover(const struct debugd_sdtrig_trial *trial, uint64_t address, uint64_t size,
                           enum access access, struct debugd_sdtrig_set *set)
{
    static const uint16_t accesses[ACCESS_COUNT] = {
        [ACCESS_WRITE] = SDTRIG_STORE,
        [ACCESS_READ] = SDTRIG_LOAD,
        [ACCESS_ANY] = SDTRIG_LOAD | SDTRIG_STORE,
        [ACCESS_EXECUTE] = SDTRIG_EXECUTE,
    };
    const struct arch measured = {.slots.max_size = trial->max_size};
    struct slot_range ranges[SLOTS_MAX];
    const uint64_t count = slots_cover(&measured, address, size, ranges);

    if (count > DEBUGD_SDTRIG_MAX_SLOTS)
        return sdtrig_too_few();
    set->count = count;
    for (size_t i = 0; i < count; i++)
        set->slots[i] = (struct debugd_sdtrig_slot){ranges[i].address, ranges[i].size ?: 1,
                                                    accesses[access], trial->method};
    return NULL;
}
