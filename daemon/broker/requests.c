/* All that the broker holds for one worker. */
#include "daemon/broker/requests.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "arch/riscv/kmod/debugd_sdtrig.h"
#include "base/pidfd.h"
#include "daemon/broker/audit.h"
#include "daemon/broker/kernel_memory.h"
#include "daemon/broker/merge_slots.h"
#include "daemon/broker/mmap_events.h"
#include "daemon/broker/reservation.h"
#include "daemon/broker/sample_events.h"
#include "daemon/broker/uprobe.h"
#include "daemon/broker/watch_list.h"

enum { DYING_LIMIT_MS = 5000 };

static uint64_t disarm(struct client_state *tenant, struct reservation *reservation)
{
    HASH_DEL(tenant->reservations, reservation);
    return reservation_free(reservation);
}

static void forget(struct client_state *tenant, struct authorized_target *target, bool resume)
{
    struct reservation *reservation, *next;

    HASH_ITER (hh, tenant->reservations, reservation, next)
        if (reservation->target == target)
            disarm(tenant, reservation);
    if (resume) {
        /* A dying worker's line closes before its own slots do, which could stop a thread again. */
        if (tenant->worker >= 0)
            poll(&(struct pollfd){.fd = tenant->worker, .events = POLLIN}, 1, DYING_LIMIT_MS);
        cleanup_close(&(int){TAKE_FD(tenant->worker)});
        pidfd_send_signal(target->pidfd, SIGCONT, NULL, 0);
    }
    registry_forget_watches(tenant, target->pid);
    HASH_DEL(tenant->targets, target);
    trackers_free(target->trackers);
    trackers_free(target->samplers);
    slot_pool_close(target->pool);
    authorized_target_free(target);
}

void requests_undo_all(struct client_state *tenant)
{
    struct authorized_target *target, *next;

    HASH_ITER (hh, tenant->targets, target, next)
        forget(tenant, target, target->may_be_stopped);
}

static struct error *pass(struct fd_list *passed, int fd)
{
    const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

    if (copy < 0)
        return error_new(ERROR_FAILED, OUT_OF_DESCRIPTORS);
    passed->fds[passed->count++] = copy;
    return NULL;
}

static struct error *check_newcomer(const struct client_state *tenant, pid_t pid)
{
    const struct authorized_target *earlier;

    /* Stopping the daemon from inside would hang it. */
    if (pid == getpid() || (pid && pid == tenant->registry->spawner))
        return error_new(ERROR_INVALID, "process %d is this daemon itself", pid);
    HASH_FIND_INT(tenant->targets, &pid, earlier);
    return earlier ? error_new(ERROR_INVALID, "process %d is attached already", pid) : NULL;
}

/* `access_fds` is NULL for the whole machine. */
static struct error *admit(struct client_state *tenant, const struct fd_list *access_fds,
                           uint64_t *pid)
{
    AUTO(authorized_target_free) struct authorized_target *target = NULL;
    struct error *error = access_fds ? authorized_target_new(tenant->account, access_fds, &target)
                                     : authorized_target_system_wide(&tenant->peer, &target);

    error = error ?: check_newcomer(tenant, target->pid);
    audit_attach(tenant, target ? target->pid : 0, error);
    if (error)
        return error;
    *pid = target->pid;
    target->pool = slot_pool_open(tenant->registry, target->pid);
    HASH_ADD_INT(tenant->targets, pid, target);
    target = NULL;
    return NULL;
}

static struct error *load(struct client_state *tenant, uint64_t *ring_size, struct fd_list *passed)
{
    if (!tenant->bpf_client)
        TRY(bpf_client_new(tenant->registry->dispatch, tenant->account, &tenant->bpf_client));
    *ring_size = tenant->bpf_client->ring_size;
    TRY(pass(passed, tenant->bpf_client->table));
    return pass(passed, tenant->bpf_client->ring);
}

static struct error *list(const struct client_state *tenant, struct fd_list *passed)
{
    AUTO_CLOSE int file = -1;

    TRY(registry_list(tenant, &file));
    return pass(passed, file);
}

static struct error *track(const struct client_state *tenant, struct authorized_target *target,
                           uint64_t *rings)
{
    trackers_free(target->trackers);
    target->trackers = trackers_new(target->dir, tenant->account);
    *rings = utarray_len(target->trackers->rings);

    struct error *error = authorized_target_confirm(target, 0);
    if (error)
        trackers_free(TAKE(target->trackers));
    return error;
}

static struct error *pass_tracker(const struct trackers *trackers, uint32_t index,
                                  uint64_t *complete, struct fd_list *passed)
{
    if (!trackers || index >= utarray_len(trackers->rings))
        return error_new(ERROR_INVALID, "there is no such ring");
    *complete = trackers->complete;
    return pass(passed, ARRAY_DATA(struct tracker_ring, trackers->rings)[index].event);
}

static struct error *check_range(const struct client_state *tenant,
                                 const struct broker_request *request)
{
    const bool is_machine = request->pid == WHOLE_MACHINE;
    uint8_t bytes[VALUE_MAX];

    if (request->access >= ACCESS_COUNT || request->size > VALUE_MAX || request->tid < 0 ||
        (request->access == ACCESS_EXECUTE) != (request->size == 0) || (is_machine && request->tid))
        return error_new(ERROR_INVALID, "that is no range of memory");
    if (!is_kernel_address(request->address) &&
        !is_kernel_address(request->address + request->size))
        return NULL;
    if (!is_machine)
        return error_new(ERROR_INVALID, "that address is the kernel's, not the program's");
    return kernel_memory_read(tenant->registry->dispatch, request->address, request->size, bytes);
}

static struct error *arm(struct client_state *tenant, const struct authorized_target *target,
                         const struct broker_request *request, uint64_t *sharing)
{
    struct reservation *reservation;

    HASH_FIND_INT(tenant->reservations, &request->index, reservation);
    if (reservation || !tenant->bpf_client || request->index >= BPF_PROBES_MAX)
        return error_new(ERROR_INVALID, "that probe cannot be armed");
    TRY(check_range(tenant, request));
    if (request->size)
        registry_announce_slot(tenant, target->pid);
    TRY((request->operation == BROKER_ARM ? reserve_slots : reserve_uprobe)(tenant, target, request,
                                                                            &reservation));
    HASH_ADD_INT(tenant->reservations, probe, reservation);
    *sharing = reservation->sharing;
    return NULL;
}

static struct error *release(struct client_state *tenant, const struct broker_request *request,
                             uint64_t *count)
{
    struct reservation *reservation;

    HASH_FIND_INT(tenant->reservations, &request->index, reservation);
    if (!reservation)
        return error_new(ERROR_INVALID, "that probe is not armed");
    if (request->operation == BROKER_SHED)
        reservation_shed(reservation);
    else
        *count = disarm(tenant, reservation);
    return NULL;
}

static struct error *open_slot(const struct client_state *tenant,
                               const struct authorized_target *target,
                               const struct broker_request *request, struct fd_list *passed)
{
    TRY(check_range(tenant, request));
    if (!request->tid)
        return error_new(ERROR_INVALID, "a slot needs a thread");
    /* Before too, so that a stranger's thread is not even short of a slot for a moment. */
    TRY(target_confirm_in_memory(target, request->tid));

    const struct perf_event_attr slot =
        perf_slot(&(struct slot_range){request->address, request->size}, request->access);
    AUTO_CLOSE int event = perf_open(&slot, request->tid, -1);
    if (event < 0)
        return perf_slot_error();
    TRY(target_confirm_in_memory(target, request->tid));
    return pass(passed, event);
}

static struct error *open_sdtrig(const struct authorized_target *target, struct fd_list *passed)
{
    AUTO_CLOSE int device = open("/dev/" DEBUGD_SDTRIG_DEVICE, O_RDWR | O_CLOEXEC);

    if (device < 0 && errno == ENOENT)
        return error_new(ERROR_UNSUPPORTED, "the Sdtrig module is not loaded: install it, and run "
                                            "`sudo modprobe debugd_sdtrig`");
    if (device < 0 && (errno == EACCES || errno == EPERM))
        return error_new(ERROR_DENIED, "only root may open the Sdtrig module: start the system "
                                       "daemon, or run this with sudo");
    if (device < 0 || (target->pid != WHOLE_MACHINE && ioctl(device, DEBUGD_SDTRIG_RESTRICT)))
        return error_errno("cannot open the Sdtrig module");
    return pass(passed, device);
}

static struct error *serve_process(struct client_state *tenant,
                                   const struct broker_request *request, struct broker_reply *reply,
                                   struct fd_list *passed)
{
    struct authorized_target *target;

    HASH_FIND_INT(tenant->targets, &request->pid, target);
    if (!target)
        return error_new(ERROR_DENIED, "process %d is not attached", request->pid);

    switch (request->operation) {
    case BROKER_FORGET:
        forget(tenant, target, false);
        return NULL;
    case BROKER_MAY_STOP:
        target->may_be_stopped = true;
        return NULL;
    case BROKER_TRACK:
        return track(tenant, target, &reply->value);
    case BROKER_TRACKER:
        return pass_tracker(target->trackers, request->index, &reply->value, passed);
    case BROKER_SAMPLE:
        return samplers_open(target, request->flags & SAMPLE_PRECISELY, &reply->value);
    case BROKER_SAMPLER:
        return pass_tracker(target->samplers, request->index, &reply->value, passed);
    case BROKER_UNSAMPLE:
        trackers_free(TAKE(target->samplers));
        return NULL;
    case BROKER_ARM:
    case BROKER_UPROBE:
        return arm(tenant, target, request, &reply->value);
    case BROKER_READ_CODE:
        return uprobe_read_code(target, request->address, reply->bytes);
    case BROKER_MERGE:
        TRY(check_range(tenant, request));
        TRY(authorized_target_confirm(target, 0));
        reply->value = merge_neighbours(target, request);
        return NULL;
    case BROKER_SHED:
    case BROKER_DISARM:
        return release(tenant, request, &reply->value);
    case BROKER_OPEN_SLOT:
        return open_slot(tenant, target, request, passed);
    case BROKER_OPEN_SDTRIG:
        return open_sdtrig(target, passed);
    case BROKER_HOLDERS:
        registry_name_holders(tenant, target->pid, reply->text, sizeof reply->text);
        return NULL;
    case BROKER_PEEK:
        if (target->pid != WHOLE_MACHINE)
            return error_new(ERROR_DENIED, "a process has no kernel memory");
        return kernel_memory_read(tenant->registry->dispatch, request->address, request->size,
                                  reply->bytes);
    case BROKER_NOTE_WATCH:
        registry_note_watch(tenant, request);
        return NULL;
    case BROKER_NOTE_END:
        registry_note_end(tenant, request->watch);
        return NULL;
    default:
        return error_new(ERROR_INVALID, "there is no such request");
    }
}

static struct error *serve(struct client_state *tenant, const struct broker_request *request,
                           const struct fd_list *received, struct broker_reply *reply,
                           struct fd_list *passed)
{
    switch (request->operation) {
    case BROKER_INTRODUCE:
        if (received->count && tenant->worker < 0)
            tenant->worker = fcntl(received->fds[0], F_DUPFD_CLOEXEC, 0);
        return NULL;
    case BROKER_ADMIT:
        return admit(tenant, received, &reply->value);
    case BROKER_ADMIT_MACHINE:
        return admit(tenant, NULL, &reply->value);
    case BROKER_LOAD:
        return load(tenant, &reply->value, passed);
    case BROKER_RESERVE:
        return quota_usage_set(&tenant->queue, request->size >> 20);
    case BROKER_LIST:
        return list(tenant, passed);
    case BROKER_REMOVE:
        return registry_remove(tenant, request->address);
    default:
        return serve_process(tenant, request, reply, passed);
    }
}

bool client_state_serve(struct client_state *tenant, const struct broker_request *request,
                        const struct fd_list *received, struct broker_reply *reply,
                        struct fd_list *passed)
{
    memset(reply, 0, sizeof *reply);

    AUTO(error_free) struct error *error = serve(tenant, request, received, reply, passed);
    reply->passed = passed->count;
    if (error) {
        reply->failed = true;
        reply->code = error->code;
        snprintf(reply->text, sizeof reply->text, "%s", error->message);
    }
    return request->operation < BROKER_INTRODUCE;
}
