/* All that the broker holds for one worker. */
#include "daemon/broker/client_state.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <utlist.h>

#include "arch/riscv/kmod/debugd_sdtrig.h"
#include "base/pidfd.h"
#include "daemon/broker/audit.h"
#include "daemon/broker/reservation.h"
#include "daemon/broker/kernel_memory.h"
#include "daemon/broker/lock.h"
#include "daemon/broker/merge_slots.h"
#include "daemon/broker/sample_events.h"
#include "daemon/broker/mmap_events.h"
#include "daemon/broker/uprobe.h"

enum { DYING_LIMIT_MS = 5000 };

struct error *tenant_new(struct ledger *ledger, const struct peer *peer, int news,
                         struct tenant **result)
{
    const struct payer payer = {peer->is_admin ? NULL : ledger->quotas, peer->user};
    struct charge connection = {payer, .resource = RESOURCE_CONNECTIONS};

    TRY(charge_set(&connection, 1));

    struct tenant *tenant = *result = NEW(struct tenant);
    *tenant = (struct tenant){.ledger = ledger,
                              .peer = *peer,
                              .news = news,
                              .worker = -1,
                              .payer = payer,
                              .connection = connection,
                              .queue = {payer, .resource = RESOURCE_MEMORY}};
    HOLD(&ledger->lock);
    DL_APPEND(ledger->tenants, tenant);
    return NULL;
}

static uint64_t disarm(struct tenant *tenant, struct claim *claim)
{
    HASH_DEL(tenant->claims, claim);
    return claim_free(claim);
}

static void forget(struct tenant *tenant, struct grant *grant, bool resume)
{
    struct claim *claim, *next;

    HASH_ITER (hh, tenant->claims, claim, next)
        if (claim->grant == grant)
            disarm(tenant, claim);
    if (resume) {
        /* A dying worker's line closes before its own slots do, which could stop a thread again. */
        if (tenant->worker >= 0)
            poll(&(struct pollfd){.fd = tenant->worker, .events = POLLIN}, 1, DYING_LIMIT_MS);
        cleanup_close(&(int){TAKE_FD(tenant->worker)});
        pidfd_send_signal(grant->pidfd, SIGCONT, NULL, 0);
    }
    ledger_forget_watches(tenant, grant->pid);
    HASH_DEL(tenant->grants, grant);
    grant_free(grant);
}

static void leave_ledger(struct tenant *tenant)
{
    HOLD(&tenant->ledger->lock);

    DL_DELETE(tenant->ledger->tenants, tenant);
}

void tenant_free(struct tenant *tenant)
{
    struct grant *grant, *next;

    if (!tenant)
        return;
    HASH_ITER (hh, tenant->grants, grant, next)
        forget(tenant, grant, grant->may_be_stopped);
    leave_ledger(tenant);
    cleanup_close(&tenant->worker);
    charge_clear(&tenant->queue);
    /* A private daemon's client waits for its end, which takes the whole board with it. */
    seat_free(tenant->seat, tenant->ledger->is_shared);
    charge_clear(&tenant->connection);
    free(tenant);
}

void tenant_tell(const struct tenant *tenant, const struct broker_news *news)
{
    send(tenant->news, news, sizeof *news, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static struct error *pass(struct fd_list *passed, int fd)
{
    const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

    if (copy < 0)
        return error_new(ERROR_FAILED, OUT_OF_DESCRIPTORS);
    passed->fds[passed->count++] = copy;
    return NULL;
}

static struct error *check_newcomer(const struct tenant *tenant, pid_t pid)
{
    const struct grant *earlier;

    /* Stopping the daemon from inside would hang it. */
    if (pid == getpid() || (pid && pid == tenant->ledger->spawner))
        return error_new(ERROR_INVALID, "process %d is this daemon itself", pid);
    HASH_FIND_INT(tenant->grants, &pid, earlier);
    return earlier ? error_new(ERROR_INVALID, "process %d is attached already", pid) : NULL;
}

/* `proof` is NULL for the whole machine. */
static struct error *admit(struct tenant *tenant, const struct fd_list *proof, uint64_t *pid)
{
    AUTO(grant_free) struct grant *grant = NULL;
    struct error *error =
        proof ? grant_new(tenant->payer, proof, &grant) : grant_machine(&tenant->peer, &grant);

    error = error ?: check_newcomer(tenant, grant->pid);
    audit_attach(tenant, grant ? grant->pid : 0, error);
    if (error)
        return error;
    *pid = grant->pid;
    grant->bank = bank_open(tenant->ledger, grant->pid);
    HASH_ADD_INT(tenant->grants, pid, grant);
    grant = NULL;
    return NULL;
}

static struct error *load(struct tenant *tenant, uint64_t *ring_size, struct fd_list *passed)
{
    if (!tenant->seat)
        TRY(seat_new(tenant->ledger->board, tenant->payer, &tenant->seat));
    *ring_size = tenant->seat->ring_size;
    TRY(pass(passed, tenant->seat->table));
    return pass(passed, tenant->seat->ring);
}

static struct error *list(const struct tenant *tenant, struct fd_list *passed)
{
    AUTO_CLOSE int file = -1;

    TRY(ledger_list(tenant, &file));
    return pass(passed, file);
}

static struct error *track(const struct tenant *tenant, struct grant *grant, uint64_t *rings)
{
    trackers_free(grant->trackers);
    grant->trackers = trackers_new(grant->dir, tenant->payer);
    *rings = utarray_len(grant->trackers->rings);

    struct error *error = grant_confirm(grant, 0);
    if (error)
        trackers_free(TAKE(grant->trackers));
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

static struct error *check_range(const struct tenant *tenant, const struct broker_request *request)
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
    return kernel_memory_read(tenant->ledger->board, request->address, request->size, bytes);
}

static struct error *arm(struct tenant *tenant, const struct grant *grant,
                         const struct broker_request *request, uint64_t *sharing)
{
    struct claim *claim;

    HASH_FIND_INT(tenant->claims, &request->index, claim);
    if (claim || !tenant->seat || request->index >= BPF_PROBES_MAX)
        return error_new(ERROR_INVALID, "that probe cannot be armed");
    TRY(check_range(tenant, request));
    if (request->size)
        ledger_announce_slot(tenant, grant->pid);
    TRY((request->operation == BROKER_ARM ? claim_slots : claim_uprobe)(tenant, grant, request,
                                                                        &claim));
    HASH_ADD_INT(tenant->claims, probe, claim);
    *sharing = claim->sharing;
    return NULL;
}

static struct error *release(struct tenant *tenant, const struct broker_request *request,
                             uint64_t *count)
{
    struct claim *claim;

    HASH_FIND_INT(tenant->claims, &request->index, claim);
    if (!claim)
        return error_new(ERROR_INVALID, "that probe is not armed");
    if (request->operation == BROKER_SHED)
        claim_shed(claim);
    else
        *count = disarm(tenant, claim);
    return NULL;
}

static struct error *open_slot(const struct tenant *tenant, const struct grant *grant,
                               const struct broker_request *request, struct fd_list *passed)
{
    TRY(check_range(tenant, request));
    if (!request->tid)
        return error_new(ERROR_INVALID, "a slot needs a thread");
    /* Before too, so that a stranger's thread is not even short of a slot for a moment. */
    TRY(grant_confirm(grant, request->tid));

    const struct perf_event_attr slot =
        perf_slot(&(struct slot_range){request->address, request->size}, request->access);
    AUTO_CLOSE int event = perf_open(&slot, request->tid, -1);
    if (event < 0)
        return perf_slot_error();
    TRY(grant_confirm(grant, request->tid));
    return pass(passed, event);
}

static struct error *open_sdtrig(const struct grant *grant, struct fd_list *passed)
{
    AUTO_CLOSE int device = open("/dev/" DEBUGD_SDTRIG_DEVICE, O_RDWR | O_CLOEXEC);

    if (device < 0 && errno == ENOENT)
        return error_new(ERROR_UNSUPPORTED, "the Sdtrig module is not loaded: install it, and run "
                                            "`sudo modprobe debugd_sdtrig`");
    if (device < 0 && (errno == EACCES || errno == EPERM))
        return error_new(ERROR_DENIED, "only root may open the Sdtrig module: start the system "
                                       "daemon, or run this with sudo");
    if (device < 0 || (grant->pid != WHOLE_MACHINE && ioctl(device, DEBUGD_SDTRIG_RESTRICT)))
        return error_errno("cannot open the Sdtrig module");
    return pass(passed, device);
}

static struct error *serve_process(struct tenant *tenant, const struct broker_request *request,
                                   struct broker_reply *reply, struct fd_list *passed)
{
    struct grant *grant;

    HASH_FIND_INT(tenant->grants, &request->pid, grant);
    if (!grant)
        return error_new(ERROR_DENIED, "process %d is not attached", request->pid);

    switch (request->operation) {
    case BROKER_FORGET:
        forget(tenant, grant, false);
        return NULL;
    case BROKER_MAY_STOP:
        grant->may_be_stopped = true;
        return NULL;
    case BROKER_TRACK:
        return track(tenant, grant, &reply->value);
    case BROKER_TRACKER:
        return pass_tracker(grant->trackers, request->index, &reply->value, passed);
    case BROKER_SAMPLE:
        return samplers_open(grant, request->flags & SAMPLE_PRECISELY, &reply->value);
    case BROKER_SAMPLER:
        return pass_tracker(grant->samplers, request->index, &reply->value, passed);
    case BROKER_UNSAMPLE:
        trackers_free(TAKE(grant->samplers));
        return NULL;
    case BROKER_ARM:
    case BROKER_UPROBE:
        return arm(tenant, grant, request, &reply->value);
    case BROKER_READ_CODE:
        return uprobe_read_code(grant, request->address, reply->bytes);
    case BROKER_MERGE:
        TRY(check_range(tenant, request));
        TRY(grant_confirm(grant, 0));
        reply->value = merge_neighbours(grant, request);
        return NULL;
    case BROKER_SHED:
    case BROKER_DISARM:
        return release(tenant, request, &reply->value);
    case BROKER_OPEN_SLOT:
        return open_slot(tenant, grant, request, passed);
    case BROKER_OPEN_SDTRIG:
        return open_sdtrig(grant, passed);
    case BROKER_HOLDERS:
        ledger_name_holders(tenant, grant->pid, reply->text, sizeof reply->text);
        return NULL;
    case BROKER_PEEK:
        if (grant->pid != WHOLE_MACHINE)
            return error_new(ERROR_DENIED, "a process has no kernel memory");
        return kernel_memory_read(tenant->ledger->board, request->address, request->size,
                                  reply->bytes);
    case BROKER_NOTE_WATCH:
        ledger_note_watch(tenant, request);
        return NULL;
    case BROKER_NOTE_END:
        ledger_note_end(tenant, request->watch);
        return NULL;
    default:
        return error_new(ERROR_INVALID, "there is no such request");
    }
}

static struct error *serve(struct tenant *tenant, const struct broker_request *request,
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
        return charge_set(&tenant->queue, request->size >> 20);
    case BROKER_LIST:
        return list(tenant, passed);
    case BROKER_REMOVE:
        return ledger_remove(tenant, request->address);
    default:
        return serve_process(tenant, request, reply, passed);
    }
}

bool tenant_serve(struct tenant *tenant, const struct broker_request *request,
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
