/* Finds existing slots that a probe can share, and opens new ones for the rest of its bytes. */
#include "daemon/broker/reservation.h"

#include "base/clock.h"
#include "base/proc.h"
#include "daemon/broker/arm_threads.h"
#include "daemon/broker/kernel_memory.h"
#include "daemon/broker/lock.h"
#include "daemon/broker/uprobe.h"

DEFINE_CLEANUP(struct reservation *, reservation_free)

static struct reservation *reservation_new(const struct client_state *client,
                                           const struct authorized_target *target,
                                           const struct broker_request *request)
{
    struct reservation *reservation = NEW(struct reservation);

    *reservation = (struct reservation){.probe = request->index,
                                        .client = client,
                                        .target = target,
                                        .subscribers = ARRAY_NEW(struct subscriber *),
                                        .usage = {client->account, .resource = RESOURCE_SLOTS}};
    return reservation;
}

static uint32_t subscriber_flags(const struct reservation *reservation,
                                 const struct broker_request *request)
{
    if (reservation->target->pid != WHOLE_MACHINE)
        return reservation->client->peer.is_guarded ? SUBSCRIBER_GUARDED : 0;
    return SUBSCRIBER_MACHINE | (is_kernel_address(request->address) ? SUBSCRIBER_KERNEL : 0);
}

/* Subscribes to `*slot` or, if that is NULL, to a new slot. */
static struct error *subscribe(struct reservation *reservation,
                               const struct broker_request *request,
                               const struct perf_event_attr *attributes, struct slot **slot)
{
    const struct client_state *client = reservation->client;
    const struct bpf_subscriber entry = {
        .bpf_client = client->bpf_client->index,
        .probe = reservation->probe,
        .flags = subscriber_flags(reservation, request) |
                 (utarray_len(reservation->subscribers) ? 0 : SUBSCRIBER_FIRST_SLOT),
        .user = client->peer.user,
        .pid_depth = client->peer.pid_depth};
    uint32_t index;

    TRY(quota_usage_set(&reservation->usage, utarray_len(reservation->subscribers) + 1));
    TRY(dispatch_add_subscriber(client->registry->dispatch, &entry, &index));

    struct error *error =
        *slot ? NULL
              : slot_new(reservation->target, client->account, request->tid, attributes, slot);
    if (error) {
        dispatch_remove_subscriber(client->registry->dispatch, index);
        return error;
    }

    struct subscriber *subscriber = NEW(struct subscriber);
    *subscriber = (struct subscriber){.client = client,
                                      .watch = request->watch,
                                      .range = slot_range_of(attributes),
                                      .may_widen = request->flags & ARM_MAY_WIDEN,
                                      .index = index};
    slot_join(*slot, subscriber);
    array_push(reservation->subscribers, &subscriber);
    return NULL;
}

static struct slot *find_slot(const struct authorized_target *target,
                              const struct broker_request *request,
                              const struct perf_event_attr *wanted)
{
    const struct slot_range range = slot_range_of(wanted);
    const bool takes_wider = (request->flags & ARM_JOIN_WIDER) && request->access == ACCESS_WRITE;
    struct slot *best = NULL;

    for (struct slot *slot = target->pool->slots; slot; slot = slot->next)
        if (slot_is_alike(slot, request->tid, wanted, 1) && slot_covers(slot, &range) &&
            (takes_wider || slot->attributes.bp_len == range.size) &&
            (!best || slot->attributes.bp_len < best->attributes.bp_len) &&
            slot_is_current(slot, target))
            best = slot;
    return best;
}

/* Subscribes to a matching slot. If a new one has to be made, it is added to `new_slots`, for the
 * caller to arm. */
static struct error *take_slot(struct reservation *reservation,
                               const struct broker_request *request,
                               const struct perf_event_attr *wanted, UT_array *new_slots)
{
    struct slot *slot = find_slot(reservation->target, request, wanted);
    const bool exists = slot;

    TRY(subscribe(reservation, request, wanted, &slot));
    if (!exists)
        array_push(new_slots, &slot);
    else if (slot->attributes.bp_len != wanted->bp_len)
        reservation->sharing = SHARES_WITH_NEIGHBOUR;
    else
        reservation->sharing = MAX(reservation->sharing, SHARES_SAME_BYTES);
    return NULL;
}

/* perf passes an event on either to threads alone or to every child. The BPF program tells a child
 * that shares the address space from a forked one. */
static bool covers_children(const struct broker_request *request)
{
    return request->size && !(request->flags & ARM_THREADS_ONLY);
}

static struct error *take_piece(struct reservation *reservation,
                                const struct broker_request *request,
                                const struct slot_range *piece, UT_array *new_slots)
{
    struct perf_event_attr wanted = perf_slot(piece, request->access);
    const bool kernel_writes =
        (request->flags & ARM_KERNEL_WRITES) && request->access != ACCESS_EXECUTE;

    wanted.remove_on_exec = request->pid != WHOLE_MACHINE;
    wanted.inherit = wanted.remove_on_exec && !request->tid;
    wanted.inherit_thread = wanted.inherit && !covers_children(request);
    if (is_kernel_address(piece->address)) {
        wanted.exclude_kernel = false;
        return take_slot(reservation, request, &wanted, new_slots);
    }
    /* A slot that traps on the kernel's reads also counts those of other tools' BPF programs. So
     * that is a second slot, which can be given up. System-wide, it traps only writes. */
    if (kernel_writes && request->access != ACCESS_WRITE && arch_host()->slots.traps_after) {
        TRY(take_slot(reservation, request, &wanted, new_slots));
        if (request->pid == WHOLE_MACHINE)
            wanted.bp_type = perf_slot(piece, ACCESS_WRITE).bp_type;
        wanted.exclude_user = true;
    }
    wanted.exclude_kernel = !kernel_writes;
    return take_slot(reservation, request, &wanted, new_slots);
}

static struct error *arm_thread(pid_t tid, void *context)
{
    const UT_array *new_slots = context;

    ARRAY_FOREACH (struct slot *, slot, new_slots)
        TRY(slot_arm(*slot, tid, -1));
    return NULL;
}

static struct error *arm_cpus(const UT_array *new_slots)
{
    for (int cpu = 0; cpu < perf_cpu_count(); cpu++)
        ARRAY_FOREACH (struct slot *, slot, new_slots)
            TRY(slot_arm(*slot, -1, cpu));
    return NULL;
}

/* Ties a slot to the process's address space, by way of any thread that lives. */
static struct error *tie_slot(const struct authorized_target *target, struct slot *slot,
                              pid_t *live, bool *is_shared)
{
    AUTO(error_free) struct error *error = slot_tie(slot, *live, is_shared);

    if (!error || error->code != ERROR_GONE || slot->tid)
        return TAKE(error);

    AUTO(array_free) UT_array *threads = proc_threads(target->dir);
    ARRAY_FOREACH (const pid_t, tid, threads) {
        *live = *tid;
        error_free(TAKE_AS(error, slot_tie(slot, *tid, is_shared)));
        if (!error || error->code != ERROR_GONE)
            return TAKE(error);
    }
    return authorized_target_confirm(target, 0)
               ?: error_new(ERROR_AGAIN, "the process's threads were ending");
}

/* For a process that shared the address space before the slots existed, and so did not inherit. */
static struct error *arm_other_process(struct thread_arming arming, pid_t pid)
{
    struct authorized_target other = {.pid = pid, .pidfd = -1, .dir = -1};

    arming.target = &other;
    AUTO(error_free) struct error *error = proc_open(pid, &other.dir) ?: arm_threads(&arming);
    cleanup_close(&other.dir);
    return error && error->code != ERROR_GONE ? TAKE(error) : NULL;
}

static struct error *arm_address_space(const struct reservation *reservation,
                                       const struct broker_request *request, UT_array *new_slots)
{
    const bool children_inherit = !request->tid && covers_children(request);
    const struct thread_arming arming = {.dispatch = reservation->client->registry->dispatch,
                                         .target = reservation->target,
                                         .tid = request->tid,
                                         .slots = utarray_len(new_slots),
                                         .arm = arm_thread,
                                         .context = new_slots,
                                         .children_since = children_inherit ? clock_now() : 0};
    pid_t live = request->tid ?: reservation->target->pid;
    bool is_shared = !arch_host()->slots.traps_after; /* only tie_slot can rule it out */

    ARRAY_FOREACH (struct slot *, slot, new_slots)
        if (slot_keeps_old_value(*slot))
            TRY(tie_slot(reservation->target, *slot, &live, &is_shared));

    AUTO(array_free)
    UT_array *others = is_shared && children_inherit ? proc_memory_sharers(reservation->target->pid)
                                                     : ARRAY_NEW(pid_t);
    TRY(arm_threads(&arming));
    ARRAY_FOREACH (const pid_t, pid, others)
        TRY(arm_other_process(arming, *pid));
    return NULL;
}

static struct error *take_slots(struct reservation *reservation,
                                const struct broker_request *request)
{
    AUTO(array_free) UT_array *new_slots = ARRAY_NEW(struct slot *);
    struct slot_range pieces[SLOTS_MAX];
    const uint64_t count = slots_cover(arch_host(), request->address, request->size, pieces);

    if (count > SLOTS_MAX)
        return error_new(ERROR_NO_SLOT, "too few hardware slots are free");
    if (request->pid == WHOLE_MACHINE)
        TRY(kernel_memory_check_slot(reservation->client->registry->dispatch, request->address,
                                     request->size));
    for (size_t i = 0; i < count; i++)
        TRY(take_piece(reservation, request, &pieces[i], new_slots));
    if (!utarray_len(new_slots))
        return NULL;
    ARRAY_FOREACH (struct slot *, slot, new_slots)
        TRY(slot_cover_kernel(*slot));
    return request->pid == WHOLE_MACHINE ? arm_cpus(new_slots)
                                         : arm_address_space(reservation, request, new_slots);
}

static struct error *take_uprobe(struct reservation *reservation,
                                 const struct broker_request *request)
{
    /* The type only keeps other probes from taking this for a slot that they could share. */
    const struct perf_event_attr attributes = {.type = PERF_TYPE_TRACEPOINT};
    struct slot *slot = NULL;
    int program, link;

    TRY(dispatch_program(reservation->client->registry->dispatch, BPF_ON_UPROBE, &program));
    TRY(subscribe(reservation, request, &attributes, &slot));
    TRY(uprobe_open(&reservation->client->peer, reservation->target, request->address, program,
                    slot->index, &link));
    return slot_keep_event(slot, link);
}

/* The caller holds the pool's lock. */
static void unsubscribe(struct reservation *reservation, bool only_spare)
{
    for (size_t i = utarray_len(reservation->subscribers); i-- > 0;) {
        struct subscriber *subscriber =
            ARRAY_DATA(struct subscriber *, reservation->subscribers)[i];

        if (only_spare && !subscriber->slot->attributes.exclude_user)
            continue;
        reservation->count += slot_leave(subscriber);
        reservation->was_refused |=
            dispatch_remove_subscriber(reservation->client->registry->dispatch, subscriber->index);
        array_erase(reservation->subscribers, i);
        free(subscriber);
    }
    error_free(quota_usage_set(&reservation->usage, utarray_len(reservation->subscribers)));
}

typedef struct error *slot_taker(struct reservation *reservation,
                                 const struct broker_request *request);

/* Holds the pool's lock throughout, so that no other client finds a slot that is half armed. */
static struct error *take_all_or_nothing(struct reservation *reservation,
                                         const struct broker_request *request, slot_taker *take)
{
    HOLD(&reservation->target->pool->lock);
    struct error *error =
        take(reservation, request) ?: authorized_target_confirm(reservation->target, request->tid);

    if (error)
        unsubscribe(reservation, false);
    return error;
}

static struct error *reserve_with(slot_taker *take, const struct client_state *client,
                                  const struct authorized_target *target,
                                  const struct broker_request *request, struct reservation **result)
{
    AUTO(reservation_free)
    struct reservation *reservation = reservation_new(client, target, request);

    /* Also checked beforehand, so that no hit from another user's thread arrives in the
     * meantime. */
    TRY(authorized_target_confirm(target, request->tid));
    TRY(take_all_or_nothing(reservation, request, take));
    *result = TAKE(reservation);
    return NULL;
}

struct error *reserve_slots(const struct client_state *client,
                            const struct authorized_target *target,
                            const struct broker_request *request, struct reservation **reservation)
{
    return reserve_with(take_slots, client, target, request, reservation);
}

struct error *reserve_uprobe(const struct client_state *client,
                             const struct authorized_target *target,
                             const struct broker_request *request, struct reservation **reservation)
{
    return reserve_with(take_uprobe, client, target, request, reservation);
}

struct error *reservation_pin_uprobe(struct reservation *reservation,
                                     const struct broker_request *request)
{
    HOLD(&reservation->target->pool->lock);
    struct subscriber **first = utarray_front(reservation->subscribers);
    AUTO_CLOSE int event = -1;

    if (request->tid <= 0 || reservation->target->pid == WHOLE_MACHINE || !first ||
        (*first)->slot->attributes.type != PERF_TYPE_TRACEPOINT)
        return error_new(ERROR_INVALID, "that needs a uprobe and a thread");
    /* Also checked afterwards, since another process may have got the thread's id. */
    TRY(authorized_target_confirm(reservation->target, request->tid));
    TRY(uprobe_pin(&reservation->client->peer, reservation->target, request->address, request->tid,
                   &event));
    TRY(authorized_target_confirm(reservation->target, request->tid));
    return slot_keep_event((*first)->slot, TAKE_FD(event));
}

void reservation_free_spare_slots(struct reservation *reservation)
{
    HOLD(&reservation->target->pool->lock);

    unsubscribe(reservation, true);
}

uint64_t reservation_free(struct reservation *reservation)
{
    HOLD(&reservation->target->pool->lock);

    unsubscribe(reservation, false);
    /* Once the client may no longer trace the process, it must not even learn the number of
     * accesses. */
    const uint64_t count = reservation->was_refused ? 0 : reservation->count;
    array_free(reservation->subscribers);
    free(reservation);
    return count;
}
