/* The slots that one probe holds in each thread. */
#include "daemon/engine/ptrace/armed.h"

static const struct slot_backend *const backends[] = {&perf_slots, &x86_debug_registers,
                                                      &regset_slots, &ppc64_watch_registers};

struct armed_thread *armed_find(const struct probe *probe, const struct thread *thread)
{
    const struct armed *armed = probe->data;
    struct armed_thread *found;

    HASH_FIND_INT(armed->threads, &thread->tid, found);
    return found;
}

static void close_slots(const struct armed *armed, struct thread *thread,
                        struct armed_thread *entry)
{
    while (entry->count)
        armed->backend->close(thread, &entry->slots[--entry->count]);
}

struct error *armed_add(struct probe *probe, struct thread *thread)
{
    struct armed *armed = probe->data;
    struct slot_range ranges[SLOTS_MAX];
    const size_t count =
        slots_cover(probe->target->arch, probe->state->address, probe->state->size, ranges);

    if (count > SLOTS_MAX || probe->state->size > VALUE_MAX)
        return error_new(ERROR_NO_SLOT, "too few hardware slots are free");

    struct armed_thread *entry = xcalloc(1, sizeof *entry + count * sizeof *entry->slots);
    entry->tid = thread->tid;
    HASH_ADD_INT(armed->threads, tid, entry);
    for (probe->slots = count; entry->count < count; entry->count++) {
        struct slot *slot = &entry->slots[entry->count];

        *slot = (struct slot){.range = ranges[entry->count], .access = probe->access};
        struct error *error = armed->backend->open(probe->target, thread, slot);
        if (!error)
            continue;
        close_slots(armed, thread, entry);
        /* A thread that has been killed needs no slot. */
        if (error->code != ERROR_GONE)
            return error;
        error_free(error);
        break;
    }
    return NULL;
}

void armed_remove(struct probe *probe, struct thread *thread)
{
    struct armed *armed = probe->data;
    struct armed_thread *entry = armed_find(probe, thread);

    if (!entry)
        return;
    close_slots(armed, thread, entry);
    HASH_DEL(armed->threads, entry); // NOLINT(*NullDereference): it is in the table
    free(entry);
}

void armed_free(struct probe *probe)
{
    for (struct thread *thread = probe->target->tracee->threads; thread; thread = thread->next)
        armed_remove(probe, thread);
    free(TAKE(probe->data));
}

static struct error *arm_stopped_threads(struct probe *probe)
{
    for (struct thread *thread = probe->target->tracee->threads; thread; thread = thread->next)
        if (thread->state == THREAD_STOPPED && probe_covers(probe, thread))
            TRY(armed_add(probe, thread));
    return NULL;
}

struct error *armed_new(struct probe *probe)
{
    AUTO(error_free) struct error *refusal = NULL;

    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        struct armed *armed = probe->data = NEW(struct armed);

        armed->backend = backends[i];
        struct error *error = arm_stopped_threads(probe);
        probe->target->tracee->has_trapping_slots |= !error && armed->backend != &perf_slots;
        if (!error)
            return NULL;
        armed_free(probe);
        if (error->code == ERROR_NO_SLOT)
            return error;
        /* A back end for another CPU has nothing to add. */
        error_free(refusal && error->code == ERROR_UNSUPPORTED ? error : TAKE_AS(refusal, error));
    }
    return TAKE(refusal);
}

uint64_t armed_fired(struct probe *probe, struct thread *thread)
{
    const struct armed *armed = probe->data;
    struct armed_thread *entry = armed_find(probe, thread);
    uint64_t traps = 0, accesses = 0;

    for (size_t i = 0; entry && !entry->steps_left && i < entry->count; i++) {
        const uint64_t count = armed->backend->fired(thread, &entry->slots[i]);

        traps += count;
        accesses = MAX(accesses, count);
    }
    if (!armed->backend->enable)
        probe->state->tally.merged += traps - accesses;
    return accesses;
}

void armed_enable(const struct probe *probe, struct thread *thread, bool enabled)
{
    const struct armed *armed = probe->data;
    struct armed_thread *entry = armed_find(probe, thread);

    for (size_t i = 0; i < entry->count; i++)
        armed->backend->enable(thread, &entry->slots[i], enabled);
}
