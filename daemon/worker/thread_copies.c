/* Watches each thread's copy of a thread-local. */
#include "daemon/worker/thread_copies.h"

#include <utlist.h>

#include "daemon/engine/engine.h"
#include "daemon/worker/watch_probes.h"

/* Most CPUs have four slots. With many more threads than that, covering a few copies in all of them
 * would only slow down each thread's start. */
enum { USUAL_SLOTS = 4, COVERED_THREADS_MAX = 2 * USUAL_SLOTS };

static void tell_of_confinement(const struct watchpoint *watch, const struct probe *probe)
{
    if (!TAKE_AS(watch->process->is_confinement_told, true))
        probe_notice(probe,
                     "there are more copies than hardware slots, so a write to another thread's "
                     "copy may go unseen%s. To watch one copy in all threads, use *&NAME with --at",
                     probe_remembers_old_value(probe) ? ", and old values may be uncertain" : "");
}

/* A retired probe still holds its slots. */
static void remove_probes(struct attachment *process, pid_t owner)
{
    struct watchpoint *watch;

    DL_FOREACH (process->thread_local_watches ? process->watches : NULL, watch)
        for (size_t i = utarray_len(watch->probes); i-- > 0;) {
            const struct probe *probe = ARRAY_DATA(struct probe *, watch->probes)[i];

            if (probe->is_retired || (owner && probe->owner == owner))
                watchpoint_remove_probe(watch, i);
        }
}

/* Breakpoints can become software ones, but do so only for a watch that is refused. A watch for
 * reads is not: it does without the slots by which it sees the kernel. */
static bool has_room(const struct watchpoint *watch, pid_t tid)
{
    const unsigned weight = probe_slot_weight(&watch->pattern);

    return engines_count_slots(&watch->process->target, tid, weight > 1) + weight <= USUAL_SLOTS;
}

static bool may_cover_all_threads(const struct watchpoint *watch)
{
    const struct thread *first = watch->process->target.tracee->threads;
    size_t count = 0;

    for (const struct thread *thread = first; thread && first->next; thread = thread->next)
        if (++count > COVERED_THREADS_MAX || !has_room(watch, thread->tid))
            return false;
    return true;
}

static struct error *add_copy(struct watchpoint *watch, pid_t owner, uint64_t base)
{
    struct probe pattern = watch->pattern;

    pattern.owner = owner;
    pattern.own_state.address += base;
    if (!pattern.tid && may_cover_all_threads(watch)) {
        AUTO(error_free) struct error *error = watchpoint_add_probe(watch, &pattern);

        if (!error || error->code != ERROR_NO_SLOT)
            return TAKE(error);
    }
    /* Otherwise the bpf engine would take the slots by which watches for reads see the kernel. */
    while (!has_room(watch, owner) && thread_copies_free_a_slot(watch->process))
        continue;
    pattern.tid = owner;
    TRY(watchpoint_add_probe(watch, &pattern));
    if (!watch->pattern.tid)
        tell_of_confinement(
            watch, ARRAY_DATA(struct probe *, watch->probes)[utarray_len(watch->probes) - 1]);
    return NULL;
}

static struct error *add_copy_of_thread(struct watchpoint *watch, struct thread *thread)
{
    const int index = thread->tracee->arch->thread_pointer;
    const struct registers *registers = thread_registers(thread);

    ARRAY_FOREACH (struct probe *, probe, watch->probes)
        if ((*probe)->owner == thread->tid)
            return NULL;
    if (thread->state != THREAD_STOPPED || !registers->known ||
        !probe_covers(&watch->pattern, thread))
        return NULL;
    if (!register_known(registers, index) || !registers->value[index])
        return error_new(ERROR_UNAVAILABLE, "thread %d has no thread-local storage yet",
                         thread->tid);
    return add_copy(watch, thread->tid, registers->value[index]);
}

struct error *thread_copies_arm(struct watchpoint *watch)
{
    struct target *target = &watch->process->target;
    const pid_t owner = watch->pattern.owner;

    remove_probes(watch->process, 0);
    if (owner) {
        TRY(target->tracee ? NULL : target_trace(target, FREEZE_CODE));

        const struct thread *thread = tracer_find(target->host->tracer, owner);
        return thread && thread->tracee == target->tracee ? add_copy(watch, owner, 0) : NULL;
    }
    TRY(target_trace(target, FREEZE_ALL));
    for (struct thread *thread = target->tracee->threads; thread; thread = thread->next)
        TRY(add_copy_of_thread(watch, thread));
    return NULL;
}

void thread_copies_add(struct attachment *process, struct thread *thread)
{
    struct watchpoint *watch;

    if (!process->thread_local_watches || thread->state != THREAD_STOPPED)
        return;
    remove_probes(process, 0);
    /* The other probes take their slots in a new thread only now, and so show how many are left. */
    engines_prepare(&process->target, thread);
    DL_FOREACH (process->watches, watch) {
        AUTO(error_free)
        struct error *error = watch->is_thread_local ? add_copy_of_thread(watch, thread) : NULL;

        if (error && error->code != ERROR_GONE) {
            watch->pattern.state = &watch->pattern.own_state;
            probe_lose_thread(&watch->pattern, thread, error);
            probe_take_drops(&watch->pattern, &watch->drops);
        }
    }
}

/* The C library may give the storage to a new thread before we hear that this one has gone. */
void thread_copies_retire(const struct attachment *process, pid_t tid)
{
    const struct watchpoint *watch;

    DL_FOREACH (process->thread_local_watches ? process->watches : NULL, watch)
        ARRAY_FOREACH (struct probe *, probe, watch->probes)
            if ((*probe)->owner == tid) {
                (*probe)->is_retired = true;
                __atomic_fetch_and(&(*probe)->state->flags, ~PROBE_LIVE, __ATOMIC_SEQ_CST);
            }
}

void thread_copies_remove(struct attachment *process, pid_t tid)
{
    remove_probes(process, tid);
}

bool thread_copy_can_be_confined(const struct probe *probe)
{
    return probe->owner && !probe->tid && probe->slots && probe->prev &&
           probe->target->tracee->threads->next;
}

/* The threads are stopped meanwhile, so that no access comes in between. */
static void confine(struct watchpoint *watch, struct probe *probe)
{
    tracee_freeze(probe->target->tracee, FREEZE_ALL);
    engines_disarm(probe);
    /* Arming resets the count of losses, and delayed hits are judged by the probe as it was. */
    probe_report_losses(probe);
    watchpoints_release_hits(watch->process->worker);
    if (probe->is_retired)
        return;
    probe->tid = probe->owner;

    AUTO(error_free) struct error *error = engines_arm(probe, watch->engine);
    if (!error)
        tell_of_confinement(watch, probe);
    else if (error->code != ERROR_GONE)
        probe_abort(probe, "another tool has taken the hardware slot of a thread's copy");
}

bool thread_copies_free_a_slot(struct attachment *process)
{
    struct watchpoint *watch;

    DL_FOREACH (process->thread_local_watches ? process->watches : NULL, watch)
        ARRAY_FOREACH (struct probe *, probe, watch->probes)
            if (thread_copy_can_be_confined(*probe)) {
                confine(watch, *probe);
                return true;
            }
    return false;
}
