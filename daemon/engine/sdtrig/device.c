/* Talks to the RISC-V kernel module, and finds out by trial what this CPU's triggers can do. */
#include "daemon/engine/sdtrig/device.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "arch/riscv/sdtrig.h"

DEFINE_CLEANUP(struct sdtrig_device *, sdtrig_free)

struct error *sdtrig_set(const struct sdtrig_device *device, unsigned long request,
                         const struct debugd_sdtrig_set *set)
{
    if (!ioctl(device->fd, request, set))
        return NULL;
    if (errno == EBUSY && request == DEBUGD_SDTRIG_SET_MACHINE)
        return error_new(ERROR_UNAVAILABLE, "another watch holds Sdtrig triggers, and the whole "
                                            "machine needs them all: see `debugdctl list`");
    if (errno == ENOSPC || errno == EBUSY)
        return error_new(ERROR_NO_SLOT, "too few hardware slots are free");
    return error_errno("the Sdtrig module refuses the slots");
}

bool sdtrig_take(const struct sdtrig_device *device, pid_t tid, struct debugd_sdtrig_hit *hit)
{
    hit->tid = tid;
    return !ioctl(device->fd, DEBUGD_SDTRIG_TAKE, hit);
}

uint64_t sdtrig_take_losses(struct sdtrig_device *device)
{
    struct debugd_sdtrig_info info;

    if (ioctl(device->fd, DEBUGD_SDTRIG_INFO, &info))
        return 0;
    return info.lost - TAKE_AS(device->lost, info.lost) +
           (info.failures != TAKE_AS(device->failures, info.failures));
}

static bool set_own_slot(const struct sdtrig_device *device, const volatile void *address,
                         uint32_t size)
{
    const struct debugd_sdtrig_set set = {
        .count = size != 0, .slots = {{(uintptr_t)address, size, SDTRIG_STORE, device->method}}};
    AUTO(error_free) struct error *error = sdtrig_set(device, DEBUGD_SDTRIG_SET_THREAD, &set);

    return !error;
}

/* The Sdtrig specification lets a trigger fire after its instruction. The module would then see no
 * change, so such a trigger is of no use. */
static bool saw_own_change(const struct sdtrig_device *device)
{
    struct debugd_sdtrig_hit hit;

    return sdtrig_take(device, 0, &hit) && hit.before[0] != hit.after[0];
}

/* Firmware may report success for a setting that the hardware has dropped. So each byte of a slot
 * is tried with a real store. */
static bool catches_every_byte(const struct sdtrig_device *device)
{
    _Alignas(DEBUGD_SDTRIG_MAX_SIZE) volatile uint8_t bytes[DEBUGD_SDTRIG_MAX_SIZE + 1] = {0};
    bool works = set_own_slot(device, bytes, device->max_size);

    for (size_t i = 0; works && i <= device->max_size; i++) {
        bytes[i] = 1;
        works = saw_own_change(device) == (i < device->max_size);
    }
    return set_own_slot(device, NULL, 0) && works;
}

/* The specification only recommends that a trigger compare every byte of an access. It may compare
 * just the lowest address. */
static bool catches_overlaps(const struct sdtrig_device *device)
{
    volatile uint64_t word = 0;
    const bool is_set = set_own_slot(device, (volatile uint8_t *)&word + 4, 1);

    word = UINT64_MAX;
    const bool works = is_set && saw_own_change(device);
    return set_own_slot(device, NULL, 0) && works;
}

static bool find_method(struct sdtrig_device *device)
{
    device->max_size = DEBUGD_SDTRIG_MAX_SIZE;
    for (device->method = 0; device->method != SDTRIG_METHOD_COUNT; device->method++)
        if (catches_every_byte(device))
            return true;
    device->max_size = 1;
    device->method = SDTRIG_EQUAL;
    return catches_every_byte(device);
}

struct error *sdtrig_open(const struct target *target, struct sdtrig_device **result)
{
    AUTO(fd_list_close) struct fd_list received = {0};

    TRY(target_ask_broker(target, (struct broker_request){.operation = BROKER_OPEN_SDTRIG}, NULL,
                          &received));

    AUTO(sdtrig_free) struct sdtrig_device *device = NEW(struct sdtrig_device);
    device->fd = received.count ? TAKE_FD(received.fds[0]) : -1;
    if (!find_method(device))
        return error_new(ERROR_UNSUPPORTED, "a trial store fired no Sdtrig trigger: a watch of the "
                                            "whole machine holds them, or the firmware is faulty");
    device->catches_overlaps = catches_overlaps(device);
    sdtrig_take_losses(device);
    *result = TAKE(device);
    return NULL;
}

void sdtrig_free(struct sdtrig_device *device)
{
    if (device)
        cleanup_close(&device->fd);
    free(device);
}
