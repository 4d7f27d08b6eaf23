/* Checks each request of a worker, and passes it to the module that carries it out. */
#include "daemon/broker/server/requests.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/pidfd.h"
#include "daemon/broker/kernel_memory.h"
#include "daemon/broker/merge_slots.h"
#include "daemon/broker/reservation.h"
#include "daemon/broker/ring_events.h"
#include "daemon/broker/sample_events.h"
#include "daemon/broker/server/audit.h"
#include "daemon/broker/server/renewal.h"
#include "daemon/broker/server/sdtrig_client.h"
#include "daemon/broker/server/watch_list.h"
#include "daemon/broker/uprobe.h"

enum { WORKER_EXIT_LIMIT_MS = 5000 };

static uint64_t disarm(struct client_state *client, struct reservation *reservation)
{
    HASH_DEL(client->reservations, reservation);
    return reservation_free(reservation);
}

static struct error *follow_calls(const struct client_state *client,
                                  struct authorized_target *target, bool is_wanted)
{
    if (is_wanted == (target->followed_since != 0))
        return NULL;
    if (is_wanted) {
        if (target->pid == WHOLE_MACHINE)
            return error_new(ERROR_INVALID, "only a process can be traced");
        TRY(authorized_target_confirm(target, 0));
        TRY(dispatch_add_traced_process(client->registry->dispatch, target->pid));
    } else {
        dispatch_remove_traced_process(client->registry->dispatch, target->pid);
    }
    target->followed_since = is_wanted ? clock_now() : 0;
    return NULL;
}

/* An earlier time is left over from another trace, or is by the clock of another time namespace. */
static struct error *find_call_start(const struct client_state *client,
                                     const struct authorized_target *target, pid_t tid,
                                     struct call_start *result)
{
    if (!target->followed_since)
        return error_new(ERROR_INVALID, "the calls of process %d are not followed", target->pid);

    const struct call_start start =
        dispatch_find_call_start(client->registry->dispatch, target->pid, tid);
    TRY(authorized_target_confirm(target, 0));
    if (start.time < target->followed_since || start.time > clock_now())
        return error_new(ERROR_NOT_FOUND, "the start of that call was not seen");
    *result = start;
    return NULL;
}

static void detach(struct client_state *client, struct authorized_target *target, bool resume)
{
    struct reservation *reservation, *next;

    HASH_ITER (hh, client->reservations, reservation, next)
        if (reservation->target == target)
            disarm(client, reservation);
    sdtrig_client_disarm_all(client->sdtrig, target);
    error_free(follow_calls(client, target, false));
    if (resume) {
        /* A dying worker's socket closes before its own slots do, and those could stop a thread
         * again. So wait until it has exited. */
        if (client->worker >= 0)
            poll(&(struct pollfd){.fd = client->worker, .events = POLLIN}, 1, WORKER_EXIT_LIMIT_MS);
        cleanup_close(&(int){TAKE_FD(client->worker)});
        pidfd_send_signal(target->pidfd, SIGCONT, NULL, 0);
    }
    watch_list_drop_process(client, target->pid);
    HASH_DEL(client->targets, target);
    ring_events_free(target->mapping_events);
    ring_events_free(target->sample_events);
    slot_pool_close(target->pool);
    authorized_target_free(target);
}

void requests_undo_all(struct client_state *client)
{
    struct authorized_target *target, *next;

    HASH_ITER (hh, client->targets, target, next)
        detach(client, target, target->may_be_stopped);
    sdtrig_client_free(TAKE(client->sdtrig));
}

/* Adds a copy of `fd` to the descriptors that go out with the reply. */
static struct error *pass(struct fd_list *passed, int fd)
{
    const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

    if (copy < 0)
        return error_new(ERROR_FAILED, OUT_OF_DESCRIPTORS);
    passed->fds[passed->count++] = copy;
    return NULL;
}

static struct error *check_new_target(const struct client_state *client, pid_t pid)
{
    const struct authorized_target *earlier;

    /* Stopping the daemon from inside would hang it. */
    if (pid == getpid() || (pid && pid == client->registry->spawner))
        return error_new(ERROR_INVALID, "process %d is this daemon itself", pid);
    HASH_FIND_INT(client->targets, &pid, earlier);
    return earlier ? error_new(ERROR_INVALID, "process %d is attached already", pid) : NULL;
}

/* `access_fds` is NULL for a system-wide watch. */
static struct error *attach(struct client_state *client, const struct fd_list *access_fds,
                            uint64_t *pid)
{
    AUTO(authorized_target_free) struct authorized_target *target = NULL;
    struct error *error = access_fds ? authorized_target_new(client->account, access_fds, &target)
                                     : authorized_target_system_wide(&client->peer, &target);

    error = error ?: check_new_target(client, target->pid);
    audit_attach(client, target ? target->pid : 0, error);
    if (error)
        return error;
    *pid = target->pid;
    target->pool = slot_pool_open(client->registry, target->pid);
    HASH_ADD_INT(client->targets, pid, target);
    target = NULL;
    return NULL;
}

static struct error *load(struct client_state *client, uint64_t *ring_size, struct fd_list *passed)
{
    if (!client->bpf_client)
        TRY(bpf_client_new(client->registry->dispatch, client->account, &client->bpf_client));
    if (client->peer.is_admin)
        setpriority(PRIO_PROCESS, gettid(), READER_NICENESS);
    *ring_size = client->bpf_client->ring_size;
    TRY(pass(passed, client->bpf_client->table));
    return pass(passed, client->bpf_client->ring);
}

static struct error *list(struct client_state *client, bool lists_harts, struct fd_list *passed)
{
    AUTO_CLOSE int file = -1;

    TRY(lists_harts ? sdtrig_client_list_harts(client, &file) : watch_list_export(client, &file));
    return pass(passed, file);
}

static struct error *follow_mappings(const struct client_state *client,
                                     struct authorized_target *target, uint64_t *rings)
{
    ring_events_free(target->mapping_events);
    target->mapping_events = ring_events_for_mappings(target->dir, client->account);
    *rings = utarray_len(target->mapping_events->rings);

    struct error *error = authorized_target_confirm(target, 0);
    if (error)
        ring_events_free(TAKE(target->mapping_events));
    return error;
}

static struct error *pass_ring(const struct ring_events *events, uint32_t index, uint64_t *complete,
                               struct fd_list *passed)
{
    if (!events || index >= utarray_len(events->rings))
        return error_new(ERROR_INVALID, "there is no such ring");
    *complete = events->complete;
    return pass(passed, ARRAY_DATA(struct event_ring, events->rings)[index].event);
}

static bool reaches_kernel(const struct broker_request *request)
{
    return is_kernel_address(request->address) ||
           is_kernel_address(request->address + request->size);
}

static struct error *check_shape(const struct broker_request *request)
{
    const bool is_machine = request->pid == WHOLE_MACHINE;

    if (request->access >= ACCESS_COUNT || request->size > VALUE_MAX || request->tid < 0 ||
        (request->access == ACCESS_EXECUTE) != (request->size == 0) || (is_machine && request->tid))
        return error_new(ERROR_INVALID, "that is no range of memory");
    if (reaches_kernel(request) && !is_machine)
        return error_new(ERROR_INVALID, "that address is the kernel's, not the program's");
    return NULL;
}

static struct error *check_range(const struct client_state *client,
                                 const struct broker_request *request)
{
    uint8_t bytes[VALUE_MAX];

    TRY(check_shape(request));
    if (!reaches_kernel(request))
        return NULL;
    return kernel_memory_read(client->registry->dispatch, request->address, request->size, bytes);
}

static struct error *arm(struct client_state *client, const struct authorized_target *target,
                         const struct broker_request *request, uint64_t *sharing)
{
    struct reservation *reservation;

    HASH_FIND_INT(client->reservations, &request->index, reservation);
    if (reservation || !client->bpf_client || request->index >= BPF_PROBES_MAX)
        return error_new(ERROR_INVALID, "that probe cannot be armed");
    TRY(check_range(client, request));
    if (request->size)
        watch_list_announce_slot(client, target->pid);
    TRY((request->operation == BROKER_ARM ? reserve_slots : reserve_uprobe)(client, target, request,
                                                                            &reservation));
    HASH_ADD_INT(client->reservations, probe, reservation);
    *sharing = reservation->sharing;
    return NULL;
}

static struct error *find_open_calls(const struct reservation *reservation)
{
    const struct subscriber *first = ARRAY_DATA(struct subscriber *, reservation->subscribers)[0];

    return dispatch_find_open_calls(reservation->client->registry->dispatch, first->index);
}

static struct error *serve_probe(struct client_state *client, const struct broker_request *request,
                                 uint64_t *count)
{
    struct reservation *reservation;

    HASH_FIND_INT(client->reservations, &request->index, reservation);
    if (!reservation)
        return error_new(ERROR_INVALID, "that probe is not armed");

    switch (request->operation) {
    case BROKER_FIND_OPEN_CALLS:
        return find_open_calls(reservation);
    case BROKER_RENEW_SLOTS:
        return renew_slots(reservation);
    case BROKER_PIN_UPROBE:
        return reservation_pin_uprobe(reservation, request);
    case BROKER_FREE_SPARE_SLOTS:
        reservation_free_spare_slots(reservation);
        return NULL;
    default:
        if (request->flags & DISARM_AFTER_SEARCH)
            error_free(find_open_calls(reservation));
        *count = disarm(client, reservation);
        return NULL;
    }
}

static struct error *open_slot(const struct client_state *client,
                               const struct authorized_target *target,
                               const struct broker_request *request, struct fd_list *passed)
{
    TRY(check_range(client, request));
    if (!request->tid)
        return error_new(ERROR_INVALID, "a slot needs a thread");
    /* Also checked beforehand, so that another user's thread does not lose a slot even for a
     * moment. */
    TRY(authorized_target_confirm_sharer(target, request->tid));

    const struct perf_event_attr slot =
        perf_slot(&(struct slot_range){request->address, request->size}, request->access);
    AUTO_CLOSE int event = perf_open(&slot, request->tid, -1);
    if (event < 0)
        return perf_slot_error();
    TRY(authorized_target_confirm_sharer(target, request->tid));
    return pass(passed, event);
}

static struct error *open_sdtrig(struct client_state *client, struct fd_list *passed)
{
    int device;

    TRY(sdtrig_client_open(client, &device));
    return pass(passed, device);
}

/* The module itself checks a kernel address. */
static struct error *arm_sdtrig(struct client_state *client, const struct authorized_target *target,
                                const struct broker_request *request)
{
    TRY(check_shape(request));
    if (request->size)
        watch_list_announce_slot(client, target->pid);
    return sdtrig_client_arm(client, target, request);
}

static struct error *serve_process(struct client_state *client,
                                   const struct broker_request *request, struct broker_reply *reply,
                                   struct fd_list *passed)
{
    struct authorized_target *target;

    HASH_FIND_INT(client->targets, &request->pid, target);
    if (!target)
        return error_new(ERROR_DENIED, "process %d is not attached", request->pid);

    switch (request->operation) {
    case BROKER_FORGET:
        detach(client, target, false);
        return NULL;
    case BROKER_MAY_STOP:
        target->may_be_stopped = true;
        return NULL;
    case BROKER_CALL_START:
        return find_call_start(client, target, request->tid, &reply->call_start);
    case BROKER_FOLLOW_CALLS:
        return follow_calls(client, target, request->flags);
    case BROKER_FOLLOW_MAPPINGS:
        return follow_mappings(client, target, &reply->value);
    case BROKER_MAPPING_RING:
        return pass_ring(target->mapping_events, request->index, &reply->value, passed);
    case BROKER_SAMPLE:
        return sample_events_open(target, request->flags & SAMPLE_PRECISELY, &reply->value);
    case BROKER_SAMPLE_RING:
        return pass_ring(target->sample_events, request->index, &reply->value, passed);
    case BROKER_UNSAMPLE:
        ring_events_free(TAKE(target->sample_events));
        return NULL;
    case BROKER_ARM:
    case BROKER_UPROBE:
        return arm(client, target, request, &reply->value);
    case BROKER_READ_CODE:
        return uprobe_read_code(target, request->address, reply->bytes);
    case BROKER_MERGE:
        TRY(check_range(client, request));
        TRY(authorized_target_confirm(target, 0));
        reply->value = merge_neighbours(target, request);
        return NULL;
    case BROKER_PIN_UPROBE:
    case BROKER_FREE_SPARE_SLOTS:
    case BROKER_FIND_OPEN_CALLS:
    case BROKER_RENEW_SLOTS:
    case BROKER_DISARM:
        return serve_probe(client, request, &reply->value);
    case BROKER_OPEN_SLOT:
        return open_slot(client, target, request, passed);
    case BROKER_OPEN_SDTRIG:
        return open_sdtrig(client, passed);
    case BROKER_LOAD_SDTRIG:
        return sdtrig_client_load(client, &reply->value);
    case BROKER_ARM_SDTRIG:
        return arm_sdtrig(client, target, request);
    case BROKER_DISARM_SDTRIG:
        sdtrig_client_disarm(client->sdtrig, request->index);
        return NULL;
    case BROKER_HOLDERS:
        watch_list_name_holders(client, target->pid, reply->text, sizeof reply->text);
        return NULL;
    case BROKER_PEEK:
        if (target->pid != WHOLE_MACHINE)
            return error_new(ERROR_DENIED, "a process has no kernel memory");
        return kernel_memory_read(client->registry->dispatch, request->address, request->size,
                                  reply->bytes);
    case BROKER_NOTE_WATCH:
        watch_list_add(client, request);
        return NULL;
    case BROKER_NOTE_END:
        watch_list_drop(client, request->watch);
        return NULL;
    default:
        return error_new(ERROR_INVALID, "there is no such request");
    }
}

static struct error *serve(struct client_state *client, const struct broker_request *request,
                           const struct fd_list *received, struct broker_reply *reply,
                           struct fd_list *passed)
{
    switch (request->operation) {
    case BROKER_INTRODUCE:
        if (received->count && client->worker < 0)
            client->worker = fcntl(received->fds[0], F_DUPFD_CLOEXEC, 0);
        return NULL;
    case BROKER_ADMIT:
        return attach(client, received, &reply->value);
    case BROKER_ADMIT_MACHINE:
        return attach(client, NULL, &reply->value);
    case BROKER_LOAD:
        return load(client, &reply->value, passed);
    case BROKER_RESERVE:
        return quota_usage_set(&client->queue, request->size >> 20);
    case BROKER_LIST:
    case BROKER_LIST_HARTS:
        return list(client, request->operation == BROKER_LIST_HARTS, passed);
    case BROKER_REMOVE:
        return watch_list_request_removal(client, request->address);
    default:
        return serve_process(client, request, reply, passed);
    }
}

bool requests_serve(struct client_state *client, const struct broker_request *request,
                    const struct fd_list *received, struct broker_reply *reply,
                    struct fd_list *passed)
{
    memset(reply, 0, sizeof *reply);

    AUTO(error_free) struct error *error = serve(client, request, received, reply, passed);
    reply->passed = passed->count;
    if (error) {
        reply->failed = true;
        reply->code = error->code;
        snprintf(reply->text, sizeof reply->text, "%s", error->message);
    }
    return request->operation < BROKER_INTRODUCE;
}
