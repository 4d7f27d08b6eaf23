/* Lets probes catch the accesses of other processes in the same address space. */
#include "daemon/engine/shared_address_space.h"

/* Processes in one address space have one set of software breakpoints. */
static struct tracee *first_in_memory(const struct tracee *own, struct tracee *from)
{
    while (from && (from->breakpoints != own->breakpoints || from->is_detaching))
        from = from->next;
    return from;
}

struct target *target_of_tracee(const struct engine_host *host, const struct tracee *tracee)
{
    struct target *target = host->callbacks->find_target(host->context, tracee->pid);

    return target && target->tracee == tracee ? target : NULL;
}

struct target *target_next_sharer(const struct target *target, const struct target *previous)
{
    const struct tracee *own = target->tracee;

    if (!own)
        return NULL;
    for (struct tracee *each = previous ? previous->tracee->next : own->tracer->tracees;
         (each = first_in_memory(own, each)); each = each->next) {
        struct target *sharer = each == own ? NULL : target_of_tracee(target->host, each);

        if (sharer)
            return sharer;
    }
    return NULL;
}

struct thread *thread_next_in_memory(const struct tracee *tracee, const struct thread *previous)
{
    if (previous && previous->next)
        return previous->next;
    for (struct tracee *each = previous ? previous->tracee->next : tracee->tracer->tracees;
         (each = first_in_memory(tracee, each)); each = each->next)
        if (each->threads)
            return each->threads;
    return NULL;
}

static bool has_same_bytes(const struct probe *first, const struct probe *second)
{
    return first->state->address == second->state->address &&
           first->state->size == second->state->size;
}

/* A debugger sets its watches in each process by itself. */
static bool may_be_lent(const struct probe *probe)
{
    return probe->state->size && !probe_is_debuggers(probe) && !probe->tid;
}

static bool would_borrow(const struct target *target, const struct probe *probe)
{
    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        PROBES_FOREACH (own, target, engine_id)
            if (has_same_bytes(own, probe))
                return false;
    return may_be_lent(probe);
}

static struct probe *next_to_borrow(const struct target *target, enum engine_id engine_id,
                                    const struct probe *previous)
{
    const struct target *lender = previous ? previous->target : NULL;
    struct probe *probe = previous ? previous->next : NULL;

    for (;; probe = lender->uses[engine_id].probes) {
        for (; probe; probe = probe->next)
            if (would_borrow(target, probe))
                return probe;
        if (!(lender = target_next_sharer(target, lender)))
            return NULL;
    }
}

struct probe *target_next_probe(const struct target *target, enum engine_id engine_id,
                                const struct probe *previous)
{
    if (previous && previous->target != target)
        return next_to_borrow(target, engine_id, previous);

    struct probe *own = previous ? previous->next : target->uses[engine_id].probes;
    return own || !target->uses[engine_id].serves_others ? own
                                                         : next_to_borrow(target, engine_id, NULL);
}

bool probe_catches(const struct probe *probe, const struct thread *thread)
{
    if (thread->tracee == probe->target->tracee)
        return probe_covers(probe, thread);

    const struct target *target = target_of_tracee(probe->target->host, thread->tracee);
    return target && target->uses[probe->engine_id].serves_others &&
           thread->tracee->breakpoints == probe->target->tracee->breakpoints &&
           would_borrow(target, probe);
}

void target_update_borrowing(struct target *target, enum engine_id engine_id)
{
    const bool borrows = next_to_borrow(target, engine_id, NULL);

    if (!TAKE_AS(target->uses[engine_id].serves_others, borrows) && borrows)
        tracee_freeze(target->tracee, FREEZE_CODE);
}

void probe_lend(struct probe *probe)
{
    struct target *target = probe->target;

    if (!may_be_lent(probe))
        return;

    AUTO(error_free) struct error *error = target->host->callbacks->trace_sharers(target);
    if (error) {
        probe->state->flags |= PROBE_SHARED;
        probe->is_sharing_told = true;
        probe_notice(probe, "%s; its writes are not seen, so old values are uncertain",
                     error->message);
    }
    /* They ran on while the probe was being armed. */
    if (target_next_sharer(target, NULL)) {
        tracee_freeze(target->tracee, FREEZE_CODE);
        probe_remember(probe);
    }
}

void probe_pass_on_value(const struct probe *probe, const struct thread *thread)
{
    SHARERS_FOREACH (sharer, probe->target)
        for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
            PROBES_FOREACH (other, sharer, engine_id)
                if (engine_id != BY_PAGES && has_same_bytes(other, probe) &&
                    !probe_catches(other, thread)) {
                    other->state->old = probe->state->old;
                    other->state->last_change = probe->state->last_change;
                }
}
