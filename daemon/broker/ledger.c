/* All that the broker holds for one worker. */
#include "daemon/broker/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>

#include "arch/riscv/kmod/debugd_sdtrig.h"
#include "daemon/broker/claim.h"
#include "daemon/broker/loader.h"
#include "daemon/broker/samplers.h"
#include "daemon/broker/trackers.h"
#include "daemon/engine/bpf/table.h"

struct ledger {
    uid_t client;
    struct grant *grants;
    struct claim *claims;
    struct loaded_bpf *on_slot, *on_uprobe;
};

struct ledger *ledger_new(uid_t client)
{
    struct ledger *ledger = NEW(struct ledger);

    ledger->client = client;
    return ledger;
}

static uint64_t disarm(struct ledger *ledger, struct claim *claim)
{
    HASH_DEL(ledger->claims, claim);
    return claim_free(claim);
}

static void forget(struct ledger *ledger, struct grant *grant, bool resume)
{
    struct claim *claim, *next;

    HASH_ITER (hh, ledger->claims, claim, next)
        if (claim->pid == grant->pid)
            disarm(ledger, claim);
    if (resume)
        pidfd_send_signal(grant->pidfd, SIGCONT, NULL, 0);
    HASH_DEL(ledger->grants, grant);
    grant_free(grant);
}

void ledger_free(struct ledger *ledger)
{
    struct grant *grant, *next;

    if (!ledger)
        return;
    HASH_ITER (hh, ledger->grants, grant, next)
        forget(ledger, grant, grant->may_be_stopped);
    loader_free(ledger->on_slot);
    loader_free(ledger->on_uprobe);
    free(ledger);
}

static void pass(struct fd_list *passed, int fd)
{
    passed->fds[passed->count++] = fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static struct error *admit(struct ledger *ledger, const struct fd_list *proof, uint64_t *pid)
{
    struct grant *grant, *earlier;

    TRY(grant_new(ledger->client, proof, &grant));
    HASH_FIND_INT(ledger->grants, &grant->pid, earlier);
    *pid = grant->pid;
    if (earlier) {
        grant_free(grant);
        return error_new(ERROR_INVALID, "process %d is attached already", earlier->pid);
    }
    HASH_ADD_INT(ledger->grants, pid, grant);
    return NULL;
}

static struct error *load(struct ledger *ledger, struct fd_list *passed)
{
    if (!ledger->on_slot)
        TRY(loader_load(BPF_ON_SLOT, NULL, &ledger->on_slot));
    pass(passed, ledger->on_slot->table);
    pass(passed, ledger->on_slot->ring);
    return NULL;
}

static struct error *track(struct grant *grant, uint64_t *rings)
{
    trackers_free(grant->trackers);
    grant->trackers = trackers_new(grant->dir);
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
    pass(passed, ARRAY_DATA(struct tracker_ring, trackers->rings)[index].event);
    *complete = trackers->complete;
    return NULL;
}

static struct error *check_range(const struct broker_request *request)
{
    /* The upper half is the kernel's. */
    if (request->access >= ACCESS_COUNT || request->size > VALUE_MAX ||
        (int64_t)request->address < 0 || request->tid < 0 ||
        (request->access == ACCESS_EXECUTE) != (request->size == 0))
        return error_new(ERROR_INVALID, "that is no range of a program's memory");
    return NULL;
}

static struct error *arm(struct ledger *ledger, const struct grant *grant,
                         const struct broker_request *request)
{
    struct claim *claim;

    HASH_FIND_INT(ledger->claims, &request->index, claim);
    if (claim || !ledger->on_slot || request->index >= BPF_PROBES_MAX)
        return error_new(ERROR_INVALID, "that probe cannot be armed");
    TRY(check_range(request));
    if (request->operation == BROKER_ARM) {
        TRY(claim_slots(grant, request, ledger->on_slot->program, &claim));
    } else {
        if (!ledger->on_uprobe)
            TRY(loader_load(BPF_ON_UPROBE, ledger->on_slot, &ledger->on_uprobe));
        TRY(claim_uprobe(grant, request, ledger->on_uprobe->program, &claim));
    }
    HASH_ADD_INT(ledger->claims, probe, claim);
    return NULL;
}

static struct error *release(struct ledger *ledger, const struct broker_request *request,
                             uint64_t *count)
{
    struct claim *claim;

    HASH_FIND_INT(ledger->claims, &request->index, claim);
    if (!claim)
        return error_new(ERROR_INVALID, "that probe is not armed");
    if (request->operation == BROKER_SHED)
        claim_shed(claim);
    else
        *count = disarm(ledger, claim);
    return NULL;
}

static struct error *open_slot(const struct grant *grant, const struct broker_request *request,
                               struct fd_list *passed)
{
    TRY(check_range(request));
    if (!request->tid)
        return error_new(ERROR_INVALID, "a slot needs a thread");

    const struct perf_event_attr slot =
        perf_slot(&(struct slot_range){request->address, request->size}, request->access);
    AUTO_CLOSE int event = perf_open(&slot, request->tid, -1);
    if (event < 0)
        return perf_slot_error();
    TRY(grant_confirm(grant, request->tid));
    pass(passed, event);
    return NULL;
}

static struct error *open_sdtrig(struct fd_list *passed)
{
    AUTO_CLOSE int device = open("/dev/" DEBUGD_SDTRIG_DEVICE, O_RDWR | O_CLOEXEC);

    if (device < 0 && errno == ENOENT)
        return error_new(ERROR_UNSUPPORTED, "the Sdtrig module is not loaded: install it, and run "
                                            "`sudo modprobe debugd_sdtrig`");
    if (device < 0 && (errno == EACCES || errno == EPERM))
        return error_new(ERROR_DENIED, "only root may open the Sdtrig module: start the system "
                                       "daemon, or run this with sudo");
    if (device < 0 || ioctl(device, DEBUGD_SDTRIG_RESTRICT))
        return error_errno("cannot open the Sdtrig module");
    pass(passed, device);
    return NULL;
}

struct error *ledger_serve(struct ledger *ledger, const struct broker_request *request,
                           const struct fd_list *received, uint64_t *value, struct fd_list *passed)
{
    struct grant *grant;

    if (request->operation == BROKER_ADMIT)
        return admit(ledger, received, value);
    if (request->operation == BROKER_LOAD)
        return load(ledger, passed);
    HASH_FIND_INT(ledger->grants, &request->pid, grant);
    if (!grant)
        return error_new(ERROR_DENIED, "process %d is not attached", request->pid);

    switch (request->operation) {
    case BROKER_FORGET:
        forget(ledger, grant, false);
        return NULL;
    case BROKER_MAY_STOP:
        grant->may_be_stopped = true;
        return NULL;
    case BROKER_TRACK:
        return track(grant, value);
    case BROKER_TRACKER:
        return pass_tracker(grant->trackers, request->index, value, passed);
    case BROKER_SAMPLE:
        return samplers_open(grant, request->flags & SAMPLE_PRECISELY, value);
    case BROKER_SAMPLER:
        return pass_tracker(grant->samplers, request->index, value, passed);
    case BROKER_UNSAMPLE:
        trackers_free(TAKE(grant->samplers));
        return NULL;
    case BROKER_ARM:
    case BROKER_UPROBE:
        return arm(ledger, grant, request);
    case BROKER_SHED:
    case BROKER_DISARM:
        return release(ledger, request, value);
    case BROKER_OPEN_SLOT:
        return open_slot(grant, request, passed);
    case BROKER_OPEN_SDTRIG:
        return open_sdtrig(passed);
    default:
        return error_new(ERROR_INVALID, "there is no such request");
    }
}
