/* Gets the RISC-V kernel module's descriptor from the broker, and makes the worker's requests. */
#include "daemon/engine/sdtrig/device.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "daemon/ipc/sdtrig/cover.h"

static struct debugd_sdtrig_info ask_info(const struct sdtrig_device *device)
{
    struct debugd_sdtrig_info info = {.lost = device->lost, .failures = device->failures};

    ioctl(device->fd, DEBUGD_SDTRIG_INFO, &info);
    return info;
}

struct error *sdtrig_open(const struct probe *probe)
{
    struct engine_host *host = probe->target->host;
    AUTO(fd_list_close) struct fd_list received = {0};

    if (host->sdtrig)
        return NULL;
    if (!probe->target->arch->slots.has_module)
        return error_new(ERROR_UNSUPPORTED, "only RISC-V has Sdtrig triggers: leave out --engine");
    error_free(host->sdtrig_refusal);
    host->sdtrig_refusal = target_ask_broker(
        probe->target, (struct broker_request){.operation = BROKER_OPEN_SDTRIG}, NULL, &received);
    if (host->sdtrig_refusal)
        return error_new(host->sdtrig_refusal->code, "%s", host->sdtrig_refusal->message);
    host->sdtrig = NEW(struct sdtrig_device);
    host->sdtrig->fd = received.count ? TAKE_FD(received.fds[0]) : -1;
    host->sdtrig->trial = ask_info(host->sdtrig).trial;
    sdtrig_take_losses(host->sdtrig);
    return NULL;
}

void sdtrig_free(struct sdtrig_device *device)
{
    if (device)
        cleanup_close(&device->fd);
    free(device);
}

void sdtrig_notice_limits(const struct sdtrig_device *device, const struct probe *probe)
{
    if (probe->state->size && !device->trial.catches_overlaps)
        probe_notice(probe,
                     "this CPU's triggers miss an access that starts below the watched bytes%s",
                     probe->target->pid == WHOLE_MACHINE ? "" : ": --engine pages sees those too");
    if (is_kernel_address(probe->state->address) &&
        !(ask_info(device).flags & DEBUGD_SDTRIG_FIRES_WITH_INTERRUPTS_OFF))
        probe_notice(probe, "this CPU's triggers do not fire while the kernel has interrupts off, "
                            "as in interrupt handlers and under many spinlocks: those accesses are "
                            "neither seen nor counted");
}

struct error *sdtrig_set(const struct sdtrig_device *device, const struct debugd_sdtrig_set *set)
{
    if (!ioctl(device->fd, DEBUGD_SDTRIG_SET_THREAD, set))
        return NULL;
    if (errno == ENOSPC || errno == EBUSY)
        return sdtrig_too_few();
    return error_errno("the Sdtrig module refuses the slots");
}

bool sdtrig_take(const struct sdtrig_device *device, pid_t tid, struct debugd_sdtrig_hit *hit)
{
    hit->tid = tid;
    return !ioctl(device->fd, DEBUGD_SDTRIG_TAKE, hit);
}

uint64_t sdtrig_take_losses(struct sdtrig_device *device)
{
    const struct debugd_sdtrig_info info = ask_info(device);

    return info.lost - TAKE_AS(device->lost, info.lost) +
           (info.failures != TAKE_AS(device->failures, info.failures));
}
