/* Opens and closes the hardware slots that one probe holds in each thread. */
#include "daemon/engine/slots/armed.h"

static const struct slot_backend *const backends[] = {&perf_slots, &x86_debug_registers,
                                                      &regset_slots, &ppc64_watch_registers};

struct armed_thread *armed_find(const struct probe *probe, const struct thread *thread)
{
    const struct armed *armed = probe->data;
    struct armed_thread *found;

    HASH_FIND_INT(armed->threads, &thread->tid, found);
    return found;
}

bool armed_covers_process(const struct probe *probe, const struct tracee *tracee)
{
    for (const struct thread *thread = tracee->threads; thread; thread = thread->next)
        if (armed_find(probe, thread))
            return true;
    return false;
}

static void close_slots(struct thread *thread, struct armed_thread *entry)
{
    while (entry->count)
        entry->backend->close(thread, &entry->slots[--entry->count]);
}

/* Opens all `probe->slots` of them through the entry's back end, or none. */
static struct error *open_slots(const struct probe *probe, struct thread *thread,
                                struct armed_thread *entry)
{
    const struct armed *armed = probe->data;

    for (; entry->count < probe->slots; entry->count++) {
        struct slot *slot = &entry->slots[entry->count];

        *slot = (struct slot){.range = armed->ranges[entry->count], .access = probe->access};
        struct error *error = entry->backend->open(probe->target, thread, slot);
        if (error) {
            close_slots(thread, entry);
            return error;
        }
    }
    return NULL;
}

struct error *armed_add(struct probe *probe, struct thread *thread)
{
    AUTO(error_free) struct error *refusal = NULL;
    struct armed *armed = probe->data;
    struct armed_thread *entry = xcalloc(1, sizeof *entry + probe->slots * sizeof *entry->slots);

    entry->tid = thread->tid;
    HASH_ADD_INT(armed->threads, tid, entry);
    for (size_t i = armed->first_backend; i < COUNT_OF(backends); i++) {
        entry->backend = backends[i];

        AUTO(error_free) struct error *error = open_slots(probe, thread, entry);
        if (!error) {
            armed->first_backend = i;
            armed->traps_before = entry->backend->enable;
            thread->tracee->has_trapping_slots |= entry->backend != &perf_slots;
        }
        /* A thread that has been killed needs no slot. */
        if (!error || error->code == ERROR_GONE)
            return NULL;
        if (error->code == ERROR_NO_SLOT)
            return TAKE(error);
        /* A back end that is for another CPU must not hide the real reason for the failure. */
        if (!refusal || error->code != ERROR_UNSUPPORTED) {
            error_free(refusal);
            refusal = TAKE(error);
        }
    }
    return TAKE(refusal);
}

void armed_remove(struct probe *probe, struct thread *thread)
{
    struct armed *armed = probe->data;
    struct armed_thread *entry = armed_find(probe, thread);

    if (!entry)
        return;
    close_slots(thread, entry);
    HASH_DEL(armed->threads, entry); // NOLINT(*NullDereference): it is in the table
    free(entry);
}

void armed_free(struct probe *probe)
{
    /* Another process may have borrowed the probe. */
    for (struct thread *thread = probe->target->host->tracer->threads; thread;
         thread = thread->hh.next)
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
    struct armed armed = {0};
    const size_t count =
        slots_cover(probe->target->arch, probe->state->address, probe->state->size, armed.ranges);

    if (count > SLOTS_MAX || probe->state->size > VALUE_MAX)
        return error_new(ERROR_NO_SLOT, "too few hardware slots are free");
    probe->slots = count;
    probe->data = xmemdup(&armed, sizeof armed);

    struct error *error = arm_stopped_threads(probe);
    if (error)
        armed_free(probe);
    return error;
}

bool armed_is_pending(const struct probe *probe, const struct thread *thread)
{
    const struct armed_thread *entry = armed_find(probe, thread);

    for (size_t i = 0; entry && i < entry->count; i++)
        if (entry->backend->is_pending(thread, &entry->slots[i]))
            return true;
    return false;
}

uint64_t armed_fired(struct probe *probe, struct thread *thread)
{
    const struct armed *armed = probe->data;
    struct armed_thread *entry = armed_find(probe, thread);
    uint64_t traps = 0, accesses = 0;

    for (size_t i = 0; entry && !entry->steps_left && i < entry->count; i++) {
        const uint64_t count = entry->backend->fired(thread, &entry->slots[i]);

        traps += count;
        accesses = MAX(accesses, count);
    }
    if (!armed->traps_before)
        probe->state->drops.merged += traps - accesses;
    return accesses;
}

void armed_enable(const struct probe *probe, struct thread *thread, bool enabled)
{
    struct armed_thread *entry = armed_find(probe, thread);

    for (size_t i = 0; i < entry->count; i++)
        entry->backend->enable(thread, &entry->slots[i], enabled);
}
