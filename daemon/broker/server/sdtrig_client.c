/* Opens the RISC-V kernel module for a client, and arms that client's watches in it. */
#include "daemon/broker/server/sdtrig_client.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "daemon/broker/server/sdtrig_trial.h"
#include "daemon/ipc/sdtrig/cover.h"
#include "daemon/ipc/shared_maps.h"

struct armed_watch {
    uint32_t probe;
    const struct authorized_target *target;
    struct quota_usage slots;
    UT_hash_handle hh;
};

struct sdtrig_client {
    int device;
    struct debugd_sdtrig_trial trial;
    struct quota_usage memory;
    struct armed_watch *watches; /* by probe */
};

static struct error *explain_closed_device(void)
{
    if (errno == ENOENT)
        return error_new(ERROR_UNSUPPORTED, "the Sdtrig module is not loaded: install it, and run "
                                            "`sudo modprobe debugd_sdtrig`");
    if (errno == EACCES || errno == EPERM)
        return error_new(ERROR_DENIED, "only root may open the Sdtrig module: start the system "
                                       "daemon, or run this with sudo");
    return error_errno("cannot open the Sdtrig module");
}

static struct error *open_device(struct sdtrig_client **result)
{
    AUTO_CLOSE int device = open("/dev/" DEBUGD_SDTRIG_DEVICE, O_RDWR | O_CLOEXEC);
    struct debugd_sdtrig_info info;

    if (device < 0)
        return explain_closed_device();
    if (ioctl(device, DEBUGD_SDTRIG_INFO, &info) || info.layout != DEBUGD_SDTRIG_LAYOUT)
        return error_new(ERROR_UNAVAILABLE,
                         "the Sdtrig module that is loaded is from another version of debugd: "
                         "install that of " DEBUGD_VERSION ", and run `sudo rmmod debugd_sdtrig; "
                         "sudo modprobe debugd_sdtrig`");
    if (!info.trial.max_size &&
        (!sdtrig_try(device, &info.trial) || ioctl(device, DEBUGD_SDTRIG_SET_TRIAL, &info.trial)))
        return error_new(ERROR_UNSUPPORTED,
                         "a trial store fired no Sdtrig trigger, so the firmware may be faulty");
    *result = NEW(struct sdtrig_client);
    **result = (struct sdtrig_client){TAKE_FD(device), .trial = info.trial};
    return NULL;
}

struct error *sdtrig_client_open(struct client_state *client, int *device)
{
    if (!client->sdtrig)
        TRY(open_device(&client->sdtrig));
    *device = client->sdtrig->device;
    return NULL;
}

struct error *sdtrig_client_load(struct client_state *client, uint64_t *ring_size)
{
    const struct debugd_sdtrig_client description = {BPF_RING_SIZE, client->peer.pid_depth,
                                                     client->peer.is_guarded, client->peer.user};
    struct quota_usage memory = {client->account, .resource = RESOURCE_MEMORY};
    int device;

    *ring_size = description.ring_size;
    TRY(sdtrig_client_open(client, &device));
    if (client->sdtrig->memory.amount)
        return NULL;
    TRY(quota_usage_set(&memory, ((*ring_size + sizeof(struct bpf_table)) >> 20) + 1));
    if (ioctl(device, DEBUGD_SDTRIG_SET_CLIENT, &description)) {
        struct error *error = error_errno("the Sdtrig module cannot make a ring");

        quota_usage_clear(&memory);
        return error;
    }
    client->sdtrig->memory = memory;
    return NULL;
}

void sdtrig_client_free(struct sdtrig_client *sdtrig)
{
    if (!sdtrig)
        return;
    quota_usage_clear(&sdtrig->memory);
    close(sdtrig->device);
    free(sdtrig);
}

static struct error *explain_refusal(const struct broker_request *request)
{
    const uint64_t address = request->address;

    switch (errno) {
    case ENOSPC:
        return sdtrig_too_few();
    case E2BIG:
        return error_new(ERROR_UNSUPPORTED, "it serves at most %d watches in one process",
                         DEBUGD_SDTRIG_MAX_WATCHES);
    case ESRCH:
        return error_new(ERROR_GONE, "process %d, or that thread of it, has ended", request->pid);
    case EDEADLK:
        return error_new(ERROR_INVALID,
                         "%#" PRIx64 " is unsafe to watch: the kernel or the Sdtrig module uses it "
                         "to handle a trap, so a trigger there would fire again for ever",
                         address);
    case ERANGE:
        return error_new(ERROR_INVALID,
                         "%#" PRIx64 " is unsafe to watch: it may be a device or a kernel stack. "
                         "Only the kernel's image, its modules and its direct map of memory are "
                         "allowed",
                         address);
    case ENXIO:
        return error_new(ERROR_UNAVAILABLE, "the kernel has nothing mapped at %#" PRIx64, address);
    case ENOEXEC:
        return error_new(ERROR_UNSUPPORTED,
                         "the Sdtrig module cannot run the kernel's instruction at %#" PRIx64
                         ": use the one before or after it",
                         address);
    case EOPNOTSUPP:
        return error_new(ERROR_UNSUPPORTED,
                         "only user addresses can be watched here: this CPU's triggers do not fire "
                         "in the kernel, or the module does not know this kernel's trap entry");
    case EACCES:
        return error_new(ERROR_DENIED,
                         "the kernel is locked down, so only user addresses can be watched");
    default:
        return error_errno("the Sdtrig module refuses the watch");
    }
}

static void disarm(struct sdtrig_client *sdtrig, struct armed_watch *watch)
{
    ioctl(sdtrig->device, DEBUGD_SDTRIG_REMOVE, (unsigned long)watch->probe);
    HASH_DEL(sdtrig->watches, watch);
    quota_usage_clear(&watch->slots);
    free(watch);
}

/* The module finds the process by its pid, which can have been reused. So the watch may report
 * only after a second check. */
static struct error *start(const struct sdtrig_client *sdtrig, struct armed_watch *armed,
                           const struct broker_request *request)
{
    struct debugd_sdtrig_watch watch = {.probe = request->index,
                                        .pid = request->pid,
                                        .is_for_threads_only = request->flags & ARM_THREADS_ONLY,
                                        .set.tid = request->tid};

    TRY(sdtrig_cover(&sdtrig->trial, request->address, request->size, request->access, &watch.set));
    TRY(quota_usage_set(&armed->slots, watch.set.count));
    TRY(authorized_target_confirm(armed->target, request->tid));
    if (ioctl(sdtrig->device, DEBUGD_SDTRIG_ADD, &watch))
        return explain_refusal(request);
    TRY(authorized_target_confirm(armed->target, request->tid));
    return ioctl(sdtrig->device, DEBUGD_SDTRIG_START, (unsigned long)watch.probe)
               ? explain_refusal(request)
               : NULL;
}

struct error *sdtrig_client_arm(struct client_state *client, const struct authorized_target *target,
                                const struct broker_request *request)
{
    struct sdtrig_client *sdtrig = client->sdtrig;
    struct armed_watch *watch = NULL;

    if (sdtrig)
        HASH_FIND_INT(sdtrig->watches, &request->index, watch);
    if (!sdtrig || watch)
        return error_new(ERROR_INVALID, "that probe cannot be armed");
    watch = NEW(struct armed_watch);
    *watch = (struct armed_watch){request->index, target,
                                  .slots = {client->account, .resource = RESOURCE_SLOTS}};
    HASH_ADD_INT(sdtrig->watches, probe, watch);

    struct error *error = start(sdtrig, watch, request);
    if (error)
        disarm(sdtrig, watch);
    return error;
}

void sdtrig_client_disarm(struct sdtrig_client *sdtrig, uint32_t probe)
{
    struct armed_watch *watch = NULL;

    if (sdtrig)
        HASH_FIND_INT(sdtrig->watches, &probe, watch);
    if (watch)
        disarm(sdtrig, watch);
}

void sdtrig_client_disarm_all(struct sdtrig_client *sdtrig, const struct authorized_target *target)
{
    struct armed_watch *watch, *next;

    if (!sdtrig)
        return;
    HASH_ITER (hh, sdtrig->watches, watch, next)
        if (watch->target == target)
            disarm(sdtrig, watch);
}

struct error *sdtrig_client_list_harts(struct client_state *client, int *result)
{
    AUTO_CLOSE int file = memfd_create("harts", MFD_CLOEXEC);
    int device = -1;

    if (file < 0)
        return error_errno("cannot list the harts");
    error_free(sdtrig_client_open(client, &device));
    for (struct debugd_sdtrig_hart hart = {0}; !ioctl(device, DEBUGD_SDTRIG_HART, &hart);
         hart.cpu++) {
        const struct hart_listing listing = {hart.cpu, hart.triggers, hart.taken,
                                             client->peer.is_admin && hart.taken ? (pid_t)hart.pid
                                                                                 : 0};

        if (write(file, &listing, sizeof listing) != sizeof listing)
            return error_errno("cannot list the harts");
    }
    *result = TAKE_FD(file);
    return NULL;
}
