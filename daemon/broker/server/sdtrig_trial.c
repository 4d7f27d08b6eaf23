/* Finds out by real stores what this CPU's triggers can do. */
#include "daemon/broker/server/sdtrig_trial.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>

#include "arch/riscv/sdtrig.h"

static bool set_own_slot(int device, const struct debugd_sdtrig_trial *trial,
                         const volatile void *address, uint32_t size)
{
    const struct debugd_sdtrig_set set = {
        .count = size != 0, .slots = {{(uintptr_t)address, size, SDTRIG_STORE, trial->method}}};

    return !ioctl(device, DEBUGD_SDTRIG_SET_THREAD, &set);
}

/* The Sdtrig specification lets a trigger fire after its instruction. The module would then see no
 * change, so such a trigger is of no use. */
static bool saw_own_change(int device)
{
    struct debugd_sdtrig_hit hit = {0};

    return !ioctl(device, DEBUGD_SDTRIG_TAKE, &hit) && hit.before[0] != hit.after[0];
}

/* Firmware may report success for a setting that the hardware has dropped. So each byte of a slot
 * is tried with a real store. */
static bool catches_every_byte(int device, const struct debugd_sdtrig_trial *trial)
{
    _Alignas(DEBUGD_SDTRIG_MAX_SIZE) volatile uint8_t bytes[DEBUGD_SDTRIG_MAX_SIZE + 1] = {0};
    bool works = set_own_slot(device, trial, bytes, trial->max_size);

    for (size_t i = 0; works && i <= trial->max_size; i++) {
        bytes[i] = 1;
        works = saw_own_change(device) == (i < trial->max_size);
    }
    return set_own_slot(device, trial, NULL, 0) && works;
}

/* The specification only recommends that a trigger compare every byte of an access. It may compare
 * just the lowest address. */
static bool catches_overlaps(int device, const struct debugd_sdtrig_trial *trial)
{
    volatile uint64_t word = 0;
    const bool is_set = set_own_slot(device, trial, (volatile uint8_t *)&word + 4, 1);

    word = UINT64_MAX;
    const bool works = is_set && saw_own_change(device);
    return set_own_slot(device, trial, NULL, 0) && works;
}

static bool find_method(int device, struct debugd_sdtrig_trial *trial)
{
    trial->max_size = DEBUGD_SDTRIG_MAX_SIZE;
    for (trial->method = 0; trial->method != SDTRIG_METHOD_COUNT; trial->method++)
        if (catches_every_byte(device, trial))
            return true;
    trial->max_size = 1;
    trial->method = SDTRIG_EQUAL;
    return catches_every_byte(device, trial);
}

bool sdtrig_try(int device, struct debugd_sdtrig_trial *trial)
{
    if (!find_method(device, trial))
        return false;
    trial->catches_overlaps = catches_overlaps(device, trial);
    return true;
}
