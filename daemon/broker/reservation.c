/* Finding or opening the slots of one BPF probe. */
#include "daemon/broker/reservation.h"

#include "daemon/broker/arm_threads.h"
#include "daemon/broker/lock.h"
#include "daemon/broker/uprobe.h"

DEFINE_CLEANUP(struct claim *, claim_free)

static struct claim *claim_new(const struct tenant *tenant, const struct grant *grant,
                               const struct broker_request *request)
{
    struct claim *claim = NEW(struct claim);

    *claim = (struct claim){.probe = request->index,
                            .tenant = tenant,
                            .grant = grant,
                            .listeners = ARRAY_NEW(struct listener *),
                            .charge = {tenant->payer, .resource = RESOURCE_SLOTS}};
    return claim;
}

static uint32_t listening_flags(const struct claim *claim, const struct broker_request *request)
{
    if (claim->grant->pid != WHOLE_MACHINE)
        return claim->tenant->peer.is_guarded ? LISTEN_GUARDED : 0;
    return LISTEN_MACHINE | (is_kernel_address(request->address) ? LISTEN_KERNEL : 0);
}

/* Listens to `*slot` or, if that is NULL, to a new one. */
static struct error *listen_to(struct claim *claim, const struct broker_request *request,
                               const struct perf_event_attr *attributes, struct slot **slot)
{
    const struct tenant *tenant = claim->tenant;
    const struct bpf_listener entry = {.seat = tenant->seat->place,
                                       .probe = claim->probe,
                                       .flags = listening_flags(claim, request),
                                       .user = tenant->peer.user,
                                       .pid_depth = tenant->peer.pid_depth};
    uint32_t place;

    TRY(charge_set(&claim->charge, utarray_len(claim->listeners) + 1));
    TRY(board_add_listener(tenant->ledger->board, &entry, &place));

    struct error *error =
        *slot ? NULL : slot_new(claim->grant, tenant->payer, request->tid, attributes, slot);
    if (error) {
        board_remove_listener(tenant->ledger->board, place);
        return error;
    }

    struct listener *listener = NEW(struct listener);
    *listener = (struct listener){.tenant = tenant,
                                  .watch = request->watch,
                                  .range = slot_range_of(attributes),
                                  .may_widen = request->flags & ARM_MAY_WIDEN,
                                  .place = place};
    slot_join(*slot, listener);
    array_push(claim->listeners, &listener);
    return NULL;
}

static struct slot *find_slot(const struct grant *grant, const struct broker_request *request,
                              const struct perf_event_attr *wanted)
{
    const struct slot_range range = slot_range_of(wanted);
    const bool takes_wider = (request->flags & ARM_JOIN_WIDER) && request->access == ACCESS_WRITE;
    struct slot *best = NULL;

    for (struct slot *slot = grant->bank->slots; slot; slot = slot->next)
        if (slot_is_alike(slot, request->tid, wanted, 1) && slot_covers(slot, &range) &&
            (takes_wider || slot->attributes.bp_len == range.size) &&
            (!best || slot->attributes.bp_len < best->attributes.bp_len) &&
            slot_is_current(slot, grant))
            best = slot;
    return best;
}

/* Adds the slot to `fresh` if it has yet to be armed. */
static struct error *take_slot(struct claim *claim, const struct broker_request *request,
                               const struct perf_event_attr *wanted, UT_array *fresh)
{
    struct slot *slot = find_slot(claim->grant, request, wanted);
    const bool exists = slot;

    TRY(listen_to(claim, request, wanted, &slot));
    if (!exists)
        array_push(fresh, &slot);
    else if (slot->attributes.bp_len != wanted->bp_len)
        claim->sharing = SHARES_WITH_NEIGHBOUR;
    else
        claim->sharing = MAX(claim->sharing, SHARES_SAME_BYTES);
    return NULL;
}

static struct error *take_piece(struct claim *claim, const struct broker_request *request,
                                const struct slot_range *piece, UT_array *fresh)
{
    struct perf_event_attr wanted = perf_slot(piece, request->access);
    const bool kernel_writes =
        (request->flags & ARM_KERNEL_WRITES) && request->access != ACCESS_EXECUTE;

    wanted.remove_on_exec = request->pid != WHOLE_MACHINE;
    wanted.inherit = wanted.inherit_thread = wanted.remove_on_exec && !request->tid;
    if (is_kernel_address(piece->address)) {
        wanted.exclude_kernel = false;
        return take_slot(claim, request, &wanted, fresh);
    }
    /* A slot that saw the kernel's reads would count those of our own BPF program. */
    if (kernel_writes && request->access != ACCESS_WRITE && arch_host()->slots.traps_after) {
        TRY(take_slot(claim, request, &wanted, fresh));
        wanted.bp_type = perf_slot(piece, ACCESS_WRITE).bp_type;
        wanted.exclude_user = true;
    }
    wanted.exclude_kernel = !kernel_writes;
    return take_slot(claim, request, &wanted, fresh);
}

static struct error *arm_thread(pid_t tid, void *context)
{
    const UT_array *fresh = context;

    ARRAY_FOREACH (struct slot *, slot, fresh)
        TRY(slot_arm(*slot, tid, -1));
    return NULL;
}

static struct error *arm_cpus(const UT_array *fresh)
{
    for (int cpu = 0; cpu < perf_cpu_count(); cpu++)
        ARRAY_FOREACH (struct slot *, slot, fresh)
            TRY(slot_arm(*slot, -1, cpu));
    return NULL;
}

static struct error *take_slots(struct claim *claim, const struct broker_request *request)
{
    AUTO(array_free) UT_array *fresh = ARRAY_NEW(struct slot *);
    struct slot_range pieces[SLOTS_MAX];
    const uint64_t count = slots_cover(arch_host(), request->address, request->size, pieces);

    if (count > SLOTS_MAX)
        return error_new(ERROR_NO_SLOT, "too few hardware slots are free");
    for (size_t i = 0; i < count; i++)
        TRY(take_piece(claim, request, &pieces[i], fresh));
    if (!utarray_len(fresh))
        return NULL;
    if (request->pid == WHOLE_MACHINE)
        return arm_cpus(fresh);
    return cover_threads(&(struct cover){.board = claim->tenant->ledger->board,
                                         .grant = claim->grant,
                                         .tid = request->tid,
                                         .slots = utarray_len(fresh),
                                         .arm = arm_thread,
                                         .context = fresh});
}

static struct error *take_uprobe(struct claim *claim, const struct broker_request *request)
{
    /* The type only keeps other probes from taking this for a slot that they could share. */
    const struct perf_event_attr attributes = {.type = PERF_TYPE_TRACEPOINT};
    struct slot *slot = NULL;
    int program, link;

    TRY(board_program(claim->tenant->ledger->board, BPF_ON_UPROBE, &program));
    TRY(listen_to(claim, request, &attributes, &slot));
    TRY(uprobe_open(claim->grant, request->address, program, slot->place, &link));
    return slot_keep_event(slot, link);
}

/* The bank is locked. */
static void leave(struct claim *claim, bool only_spare)
{
    for (size_t i = utarray_len(claim->listeners); i-- > 0;) {
        struct listener *listener = ARRAY_DATA(struct listener *, claim->listeners)[i];

        if (only_spare && !listener->slot->attributes.exclude_user)
            continue;
        claim->count += slot_leave(listener);
        claim->was_refused |= board_remove_listener(claim->tenant->ledger->board, listener->place);
        array_erase(claim->listeners, i);
        free(listener);
    }
    error_free(charge_set(&claim->charge, utarray_len(claim->listeners)));
}

typedef struct error *taking(struct claim *claim, const struct broker_request *request);

/* Nobody else may find a slot that is half armed. */
static struct error *take_whole(struct claim *claim, const struct broker_request *request,
                                taking *take)
{
    HOLD(&claim->grant->bank->lock);
    struct error *error = take(claim, request) ?: grant_confirm(claim->grant, request->tid);

    if (error)
        leave(claim, false);
    return error;
}

static struct error *claim_by(taking *take, const struct tenant *tenant, const struct grant *grant,
                              const struct broker_request *request, struct claim **result)
{
    AUTO(claim_free) struct claim *claim = claim_new(tenant, grant, request);

    /* Before too, so that no hit of a stranger's thread comes in the meantime. */
    TRY(grant_confirm(grant, request->tid));
    TRY(take_whole(claim, request, take));
    *result = TAKE(claim);
    return NULL;
}

struct error *claim_slots(const struct tenant *tenant, const struct grant *grant,
                          const struct broker_request *request, struct claim **claim)
{
    return claim_by(take_slots, tenant, grant, request, claim);
}

struct error *claim_uprobe(const struct tenant *tenant, const struct grant *grant,
                           const struct broker_request *request, struct claim **claim)
{
    return claim_by(take_uprobe, tenant, grant, request, claim);
}

void claim_shed(struct claim *claim)
{
    HOLD(&claim->grant->bank->lock);

    leave(claim, true);
}

uint64_t claim_free(struct claim *claim)
{
    HOLD(&claim->grant->bank->lock);

    leave(claim, false);
    /* Even the number of accesses is no longer the client's business then. */
    const uint64_t count = claim->was_refused ? 0 : claim->count;
    array_free(claim->listeners);
    free(claim);
    return count;
}
