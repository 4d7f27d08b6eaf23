/* The engine that watches code with software breakpoints, of which there can be any number. */
#include <inttypes.h>

#include "daemon/engine/engine.h"

/* The probes at one address. */
struct place {
    uint64_t address;
    /* The reference outlasts an exec, since another process may go on in the old memory. */
    struct breakpoints *set;
    UT_array *probes;
    UT_hash_handle hh;
};

static struct place *find_place(const struct target *target, uint64_t address)
{
    struct place *places = target->uses[BY_BREAKPOINTS].data, *place;

    HASH_FIND(hh, places, &address, sizeof address, place);
    return place;
}

static struct error *arm(struct probe *probe)
{
    struct target *target = probe->target;
    const uint64_t address = probe->state->address;
    struct place *places = target->uses[BY_BREAKPOINTS].data, *place = find_place(target, address);

    if (!target->tracee)
        TRY(target_trace(target, FREEZE_CODE));
    if (!breakpoints_any(target->tracee->breakpoints)) {
        TRY(target->host->callbacks->trace_sharers(target));
        /* The masks and the action for SIGTRAP must be read before any thread can trap. */
        tracee_freeze(target->tracee, FREEZE_CODE);
    }
    if (!breakpoints_insert(target->tracee->breakpoints, address))
        return error_new(ERROR_UNAVAILABLE, "the code at %#" PRIx64 " cannot be written", address);
    if (!place) {
        place = NEW(struct place);
        *place = (struct place){.address = address,
                                .set = breakpoints_share(target->tracee->breakpoints),
                                .probes = ARRAY_NEW(struct probe *)};
        HASH_ADD(hh, places, address, sizeof address, place);
        target->uses[BY_BREAKPOINTS].data = places;
    }
    array_push(place->probes, &probe);
    probe->how = "software breakpoint";
    return NULL;
}

static void disarm(struct probe *probe)
{
    struct target *target = probe->target;
    struct place *places = target->uses[BY_BREAKPOINTS].data;
    struct place *place = find_place(target, probe->state->address);

    breakpoints_remove(place->set, place->address);
    for (size_t i = utarray_len(place->probes); i-- > 0;)
        if (ARRAY_DATA(struct probe *, place->probes)[i] == probe)
            array_erase(place->probes, i);
    if (utarray_len(place->probes))
        return;
    HASH_DEL(places, place);
    target->uses[BY_BREAKPOINTS].data = places;
    breakpoints_free(place->set);
    array_free(place->probes);
    free(place);
}

static void on_stop(struct target *target, struct thread *thread)
{
    const struct place *place =
        thread->stop.kind == STOP_BREAKPOINT ? find_place(target, thread_pc(thread)) : NULL;

    if (!place)
        return;
    ARRAY_FOREACH (struct probe *, probe, place->probes)
        if (probe_covers(*probe, thread))
            probe_on_trap(*probe, &(struct trap){.thread = thread, .pc = place->address});
}

const struct engine breakpoint_engine = {
    .kind = ENGINE_PTRACE, .arm = arm, .disarm = disarm, .on_stop = on_stop};
