/* The ptrace engine on RISC-V's debug triggers (Sdtrig), through our kernel module. The module gets
 * past each hit by itself, reads the bytes before and after, and then stops the thread. */
#include "base/hash.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/missed_writes.h"
#include "daemon/engine/sdtrig/slots.h"
#include "daemon/engine/shared_address_space.h"
#include "daemon/engine/step_access.h"

/* The slots that the module holds for one thread. */
struct thread_slots {
    pid_t tid;
    struct debugd_sdtrig_set set;
    bool is_stale;   /* the probes have changed since */
    bool needs_step; /* the module could not step, and has switched the slots off */
    UT_hash_handle hh;
};

static struct thread_slots *find(const struct target *target, pid_t tid)
{
    struct thread_slots *table = target->uses[BY_TRACED_SDTRIG].data, *thread_slots;

    HASH_FIND_INT(table, &tid, thread_slots);
    return thread_slots;
}

static struct thread_slots *find_or_add(struct target *target, pid_t tid)
{
    struct thread_slots *table = target->uses[BY_TRACED_SDTRIG].data,
                        *thread_slots = find(target, tid);

    if (thread_slots)
        return thread_slots;
    thread_slots = NEW(struct thread_slots);
    *thread_slots = (struct thread_slots){.tid = tid, .is_stale = true};
    HASH_ADD_INT(table, tid, thread_slots);
    target->uses[BY_TRACED_SDTRIG].data = table;
    return thread_slots;
}

static void forget(struct target *target, struct thread_slots *thread_slots)
{
    struct thread_slots *table = target->uses[BY_TRACED_SDTRIG].data;

    HASH_DEL(table, thread_slots);
    target->uses[BY_TRACED_SDTRIG].data = table;
    free(thread_slots);
}

/* Gives a stopped thread the slots of the armed probes, plus those of `more`, less those of `less`.
 * A failure leaves its slots as they were. */
static struct error *load(struct target *target, const struct thread *thread, struct probe *more,
                          const struct probe *less)
{
    struct thread_slots *thread_slots = find_or_add(target, thread->tid);
    const struct sdtrig_device *device = target->host->sdtrig;
    struct debugd_sdtrig_set set = {.tid = thread->tid};

    CATCHING_PROBES_FOREACH (probe, target, BY_TRACED_SDTRIG)
        if (probe != less && probe_catches(probe, thread))
            TRY(sdtrig_add_slots(device, probe, &set));
    if (more && probe_covers(more, thread))
        TRY(sdtrig_add_slots(device, more, &set));

    AUTO(error_free) struct error *error = sdtrig_set(device, &set);
    /* A thread that has been killed needs no slot. */
    if (error && error->code != ERROR_GONE)
        return TAKE(error);
    thread_slots->set = set;
    thread_slots->is_stale = thread_slots->needs_step = false;
    return NULL;
}

/* The module has read the bytes just before the access. If they differ from the last value, they
 * were changed by something that no trigger sees. */
static void take_old_value(struct probe *probe, const struct probe_hit *seen)
{
    struct probe_state *state = probe->state;
    const bool expects_none = probe->access != ACCESS_READ && !(state->flags & PROBE_SHARED) &&
                              !probe->tid && !(seen->flags & HIT_UNCERTAIN);

    if (expects_none && memcmp(state->old.bytes, seen->old.bytes, state->size) != 0 &&
        !TAKE_AS(probe->data, probe))
        probe_notice(probe, "the bytes have changed by no instruction and no system call of this "
                            "process");
    state->old = seen->old;
    state->pending_flags &= ~HIT_NO_OLD;
}

static void report_hit(struct probe *probe, struct thread *thread, uint64_t pc,
                       const struct probe_hit *seen)
{
    const bool has_values = probe->state->size && !(seen->flags & HIT_NO_NEW);

    if (has_values)
        take_old_value(probe, seen);
    probe_on_trap(probe, &(struct trap){.thread = thread,
                                        .flags = seen->flags & ~(HIT_NO_OLD | HIT_NO_NEW),
                                        .pc = pc,
                                        .new = has_values ? &seen->new : NULL,
                                        .may_race = !has_values});
}

static void take_hit(struct target *target, struct thread *thread)
{
    const struct sdtrig_device *device = target->host->sdtrig;
    struct thread_slots *thread_slots = find(target, thread->tid);
    struct debugd_sdtrig_hit hit;
    struct probe_hit seen;

    if (!thread_slots || thread->state != THREAD_STOPPED || !sdtrig_take(device, thread->tid, &hit))
        return;
    thread_slots->needs_step = hit.flags & DEBUGD_SDTRIG_UNSTEPPED;
    if (thread_slots->needs_step)
        return;
    CATCHING_PROBES_FOREACH (probe, target, BY_TRACED_SDTRIG)
        if (probe_catches(probe, thread) &&
            sdtrig_read_hit(device, probe, &thread_slots->set, &hit, &seen))
            report_hit(probe, thread, hit.registers[0], &seen);
}

/* A hit is lost if its thread is killed between the access and the stop. */
static void count_losses(struct target *target)
{
    const uint64_t lost = sdtrig_take_losses(target->host->sdtrig);

    if (target->uses[BY_TRACED_SDTRIG].probes)
        target->uses[BY_TRACED_SDTRIG].probes->state->drops.lost += lost;
}

static void take_all_hits(struct target *target)
{
    for (struct thread *thread = target->tracee->threads; thread; thread = thread->next)
        take_hit(target, thread);
    SHARERS_FOREACH (sharer, target)
        for (struct thread *thread = sharer->tracee->threads; thread; thread = thread->next)
            take_hit(sharer, thread);
    count_losses(target);
}

static void forget_all(struct target *target)
{
    struct thread_slots *table = TAKE(target->uses[BY_TRACED_SDTRIG].data);

    HASH_FREE(table, free);
}

static void unload(struct probe *probe)
{
    struct target *target = probe->target;
    const struct probe *first = target->uses[BY_TRACED_SDTRIG].probes;
    struct thread_slots *table = target->uses[BY_TRACED_SDTRIG].data;

    for (struct thread_slots *thread_slots = table; thread_slots;
         thread_slots = thread_slots->hh.next)
        thread_slots->is_stale = true;
    for (struct thread *thread = target->tracee->stopped; thread; thread = thread->next_stopped)
        error_free(load(target, thread, NULL, probe));
    if (!first || (first == probe && !probe->next))
        forget_all(target);
}

static struct error *arm(struct probe *probe)
{
    struct target *target = probe->target;

    probe->how = "Sdtrig trigger";
    TRY(sdtrig_open(probe));
    TRY(target_trace(target, FREEZE_ALL));
    take_all_hits(target);
    for (struct thread *thread = target->tracee->threads; thread; thread = thread->next) {
        find_or_add(target, thread->tid)->is_stale = true;

        struct error *error =
            thread->state == THREAD_STOPPED ? load(target, thread, probe, NULL) : NULL;
        if (error) {
            unload(probe);
            return error;
        }
    }
    sdtrig_notice_limits(target->host->sdtrig, probe);
    probe_remember(probe);
    probe->data = NULL; /* set once the user has been told of an unseen change */
    return NULL;
}

static void disarm(struct probe *probe)
{
    tracee_freeze(probe->target->tracee, FREEZE_ALL);
    take_all_hits(probe->target);
    unload(probe);
}

/* Triggers act only in user mode, so the bytes are compared after each system call. */
static bool follows_calls(const struct probe *probe)
{
    return probe->state->size && probe->access != ACCESS_READ;
}

static bool take_hits_on_their_way(struct probe *probe)
{
    tracee_freeze(probe->target->tracee, FREEZE_CODE);
    take_all_hits(probe->target);
    return true;
}

static void update_borrowing(struct target *target)
{
    target_update_borrowing(target, BY_TRACED_SDTRIG);
    if (!target->uses[BY_TRACED_SDTRIG].serves_others && !target->uses[BY_TRACED_SDTRIG].probes)
        forget_all(target);
}

static void share(UNUSED struct target *target, struct target *sharer)
{
    update_borrowing(sharer);
}

/* The module takes a thread's slots away when its tracer goes. */
static void release(struct target *target)
{
    target->uses[BY_TRACED_SDTRIG].serves_others = false;
    forget_all(target);
}

static void on_stop(struct target *target, struct thread *thread)
{
    struct thread_slots *thread_slots = find(target, thread->tid);

    if (thread_slots && thread->stop.kind == STOP_GONE) {
        forget(target, thread_slots);
        count_losses(target);
    }
    take_hit(target, thread);
    thread->tracee->tracer->expects_stop |= thread->stop.kind == STOP_CALL_ENTRY;
    if (thread->stop.kind == STOP_EXEC)
        update_borrowing(target);
    if (thread->stop.kind == STOP_CALL_EXIT)
        CATCHING_PROBES_FOREACH (probe, target, BY_TRACED_SDTRIG)
            if (follows_calls(probe))
                probe_check_after_call(probe, thread);
}

static void on_step(struct target *target, struct thread *thread)
{
    struct thread_slots *thread_slots = find(target, thread->tid);

    if (!thread_slots || !TAKE_AS(thread_slots->needs_step, false)) {
        take_hit(target, thread);
        return;
    }
    thread_slots->is_stale = true;
    CATCHING_PROBES_FOREACH (probe, target, BY_TRACED_SDTRIG) {
        if (!probe->state->size || !probe_catches(probe, thread) || thread->step.signal ||
            thread->stop.ends_step)
            continue;
        probe->state->pending_flags |= target->tracee->threads->next ? HIT_UNCERTAIN : 0;
        probe_on_step(probe, thread);
    }
}

static void count_unwatched(const struct target *target, const struct thread *thread,
                            const struct error *error)
{
    CATCHING_PROBES_FOREACH (probe, target, BY_TRACED_SDTRIG)
        if (probe_catches(probe, thread))
            probe_lose_thread(probe, thread, error);
}

static unsigned prepare(struct target *target, struct thread *thread)
{
    struct thread_slots *thread_slots = find_or_add(target, thread->tid);

    if (thread_slots->needs_step) {
        CATCHING_PROBES_FOREACH (probe, target, BY_TRACED_SDTRIG)
            probe_remember(probe);
        return NEED_STEP;
    }
    /* Nothing tells a process that the probes which it borrows have changed. */
    const bool borrows = target->uses[BY_TRACED_SDTRIG].serves_others;
    if (TAKE_AS(thread_slots->is_stale, false) || borrows) {
        AUTO(error_free) struct error *error = load(target, thread, NULL, NULL);

        if (error)
            count_unwatched(target, thread, error);
    }
    if (borrows)
        update_borrowing(target);
    CATCHING_PROBES_FOREACH (probe, target, BY_TRACED_SDTRIG)
        if (follows_calls(probe) && probe_catches(probe, thread))
            return NEED_CALLS;
    return 0;
}

const struct engine traced_sdtrig_engine = {.kind = ENGINE_PTRACE,
                                            .arm = arm,
                                            .disarm = disarm,
                                            .take_traps = take_hits_on_their_way,
                                            .on_stop = on_stop,
                                            .on_step = on_step,
                                            .prepare = prepare,
                                            .on_armed = probe_lend,
                                            .share = share,
                                            .release = release};
