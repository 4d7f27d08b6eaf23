/* RISC-V triggers through our kernel module. It steps over each hit by itself, reads the bytes
 * before and after, and then stops the thread. */
#include "arch/riscv/sdtrig.h"

#include "arch/slots.h"
#include "daemon/engine/accesses.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/sdtrig/device.h"

/* What the module holds for one thread. */
struct loaded {
    pid_t tid;
    struct debugd_sdtrig_set set;
    struct probe *owners[DEBUGD_SDTRIG_MAX_SLOTS]; /* a probe's slots are neighbours */
    bool is_stale;                                 /* the probes have changed since */
    bool needs_step; /* the module could not step, and has switched the slots off */
    UT_hash_handle hh;
};

static struct loaded *find(const struct target *target, pid_t tid)
{
    struct loaded *table = target->uses[BY_SDTRIG].data, *loaded;

    HASH_FIND_INT(table, &tid, loaded);
    return loaded;
}

static struct loaded *find_or_add(struct target *target, pid_t tid)
{
    struct loaded *table = target->uses[BY_SDTRIG].data, *loaded = find(target, tid);

    if (loaded)
        return loaded;
    loaded = NEW(struct loaded);
    *loaded = (struct loaded){.tid = tid, .is_stale = true};
    HASH_ADD_INT(table, tid, loaded);
    target->uses[BY_SDTRIG].data = table;
    return loaded;
}

static void forget(struct target *target, struct loaded *loaded)
{
    struct loaded *table = target->uses[BY_SDTRIG].data;

    HASH_DEL(table, loaded);
    target->uses[BY_SDTRIG].data = table;
    free(loaded);
}

static struct error *add_slots(struct loaded *loaded, struct probe *probe)
{
    static const uint16_t accesses[ACCESS_COUNT] = {
        [ACCESS_WRITE] = SDTRIG_STORE,
        [ACCESS_READ] = SDTRIG_LOAD,
        [ACCESS_ANY] = SDTRIG_LOAD | SDTRIG_STORE,
        [ACCESS_EXECUTE] = SDTRIG_EXECUTE,
    };
    const struct sdtrig_device *device = probe->target->host->sdtrig;
    const struct arch measured = {.slots.max_size = device->max_size};
    struct slot_range ranges[SLOTS_MAX];
    const uint64_t count =
        slots_cover(&measured, probe->state->address, probe->state->size, ranges);

    if (count > DEBUGD_SDTRIG_MAX_SLOTS - loaded->set.count)
        return error_new(ERROR_NO_SLOT, "too few hardware slots are free");
    for (probe->slots = 0; probe->slots < count; probe->slots++) {
        const struct slot_range *range = &ranges[probe->slots];

        loaded->owners[loaded->set.count] = probe;
        loaded->set.slots[loaded->set.count++] = (struct debugd_sdtrig_slot){
            range->address, range->size ?: 1, accesses[probe->access], device->method};
    }
    return NULL;
}

/* Gives a stopped thread the slots of the armed probes, with one more or one less. A failure leaves
 * it as it was. */
static struct error *load(struct target *target, const struct thread *thread, struct probe *more,
                          const struct probe *less)
{
    struct loaded *loaded = find_or_add(target, thread->tid);
    struct loaded wanted = {.tid = thread->tid, .set.tid = thread->tid};

    PROBES_FOREACH (probe, target, BY_SDTRIG)
        if (probe != less && probe_covers(probe, thread))
            TRY(add_slots(&wanted, probe));
    if (more && probe_covers(more, thread))
        TRY(add_slots(&wanted, more));

    AUTO(error_free) struct error *error = sdtrig_set(target->host->sdtrig, &wanted.set);
    /* A thread that has been killed needs no slot. */
    if (error && error->code != ERROR_GONE)
        return TAKE(error);
    wanted.hh = loaded->hh;
    *loaded = wanted;
    return NULL;
}

static void judge_access(struct probe *probe, struct thread *thread, const struct loaded *loaded,
                         const struct debugd_sdtrig_hit *hit)
{
    struct probe_state *state = probe->state;
    const union value remembered = state->old;
    union value new = remembered;
    struct trap trap = {.thread = thread,
                        .pc = hit->registers[0],
                        .new = &new,
                        .flags = HIT_EXACT | (hit->access & SDTRIG_LOAD ? HIT_READ : 0) |
                                 (hit->access & SDTRIG_STORE ? HIT_WRITE : 0)};

    if (hit->flags & (DEBUGD_SDTRIG_AMBIGUOUS | DEBUGD_SDTRIG_RACED))
        trap.flags |= HIT_UNCERTAIN;
    for (size_t i = 0; i < loaded->set.count; i++) {
        const struct debugd_sdtrig_slot *slot = &loaded->set.slots[i];
        const uint64_t offset = slot->address - state->address;

        if (loaded->owners[i] != probe)
            continue;
        /* Its page was not in memory. */
        if (!(hit->known >> i & 1)) {
            trap.new = NULL;
            trap.may_race = true;
            continue;
        }
        memcpy(state->old.bytes + offset, &hit->before[i], slot->size);
        memcpy(new.bytes + offset, &hit->after[i], slot->size);
    }
    if (trap.new)
        state->doubts &= ~HIT_NO_OLD;
    if (trap.new && probe->access != ACCESS_READ && !(state->flags & PROBE_SHARED) && !probe->tid &&
        !(trap.flags & HIT_UNCERTAIN) &&
        memcmp(remembered.bytes, state->old.bytes, state->size) != 0 &&
        !TAKE_AS(probe->data, probe))
        probe_notice(probe, "the kernel or another process changed the bytes, which RISC-V "
                            "triggers cannot see");
    probe_judge(probe, &trap);
}

static void take_hit(struct target *target, struct thread *thread)
{
    struct loaded *loaded = find(target, thread->tid);
    const struct probe *judged = NULL;
    struct debugd_sdtrig_hit hit;

    if (!loaded || thread->state != THREAD_STOPPED ||
        !sdtrig_take(target->host->sdtrig, thread->tid, &hit))
        return;
    loaded->needs_step = hit.flags & DEBUGD_SDTRIG_UNSTEPPED;
    for (size_t i = 0; i < loaded->set.count && !loaded->needs_step; i++) {
        struct probe *probe = loaded->owners[i];

        if (!probe || probe == judged || !(hit.slots >> i & 1))
            continue;
        judged = probe;
        if (probe->state->size)
            judge_access(probe, thread, loaded, &hit);
        else
            probe_judge(probe, &(struct trap){.thread = thread, .pc = hit.registers[0]});
    }
}

/* A thread may have been killed between its access and its stop. */
static void count_losses(struct target *target)
{
    const uint64_t lost = sdtrig_take_losses(target->host->sdtrig);

    if (target->uses[BY_SDTRIG].probes)
        target->uses[BY_SDTRIG].probes->state->tally.lost += lost;
}

static void take_all_hits(struct target *target)
{
    for (struct thread *thread = target->tracee->threads; thread; thread = thread->next)
        take_hit(target, thread);
    count_losses(target);
}

static void unload(struct probe *probe)
{
    struct target *target = probe->target;
    const struct probe *first = target->uses[BY_SDTRIG].probes;

    for (struct thread *thread = target->tracee->stopped; thread; thread = thread->next_stopped)
        error_free(load(target, thread, NULL, probe));
    for (struct loaded *loaded = target->uses[BY_SDTRIG].data, *next; loaded; loaded = next) {
        next = loaded->hh.next;
        for (size_t i = 0; i < loaded->set.count; i++)
            if (loaded->owners[i] == probe) {
                loaded->owners[i] = NULL;
                loaded->is_stale = true;
            }
        if (!first || (first == probe && !probe->next))
            forget(target, loaded);
    }
}

static struct error *arm(struct probe *probe)
{
    struct target *target = probe->target;

    TRY(sdtrig_open(target));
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
    probe_remember(probe);
    probe->data = NULL; /* set once the user has been told of an unseen change */
    probe->how = "Sdtrig trigger";
    return NULL;
}

static void disarm(struct probe *probe)
{
    tracee_freeze(probe->target->tracee, FREEZE_ALL);
    take_all_hits(probe->target);
    unload(probe);
}

static void on_stop(struct target *target, struct thread *thread)
{
    struct loaded *loaded = find(target, thread->tid);

    if (loaded && thread->stop.kind == STOP_GONE) {
        forget(target, loaded);
        count_losses(target);
    }
    take_hit(target, thread);
}

static void on_step(struct target *target, struct thread *thread)
{
    struct loaded *loaded = find(target, thread->tid);

    if (!loaded || !TAKE_AS(loaded->needs_step, false)) {
        take_hit(target, thread);
        return;
    }
    loaded->is_stale = true;
    PROBES_FOREACH (probe, target, BY_SDTRIG) {
        if (!probe->state->size || !probe_covers(probe, thread) || thread->step.signal ||
            thread->stop.ends_step)
            continue;
        probe->state->doubts |= target->tracee->threads->next ? HIT_UNCERTAIN : 0;
        probe_judge_step(probe, thread);
    }
}

static unsigned prepare(struct target *target, struct thread *thread)
{
    struct loaded *loaded = find_or_add(target, thread->tid);

    if (loaded->needs_step) {
        PROBES_FOREACH (probe, target, BY_SDTRIG)
            probe_remember(probe);
        return NEED_STEP;
    }
    if (TAKE_AS(loaded->is_stale, false)) {
        AUTO(error_free) struct error *error = load(target, thread, NULL, NULL);

        if (error)
            probe_notice(target->uses[BY_SDTRIG].probes, "thread %d is not watched: %s",
                         thread->tid, error->message);
    }
    return 0;
}

const struct engine sdtrig_engine = {.kind = ENGINE_PTRACE,
                                     .arm = arm,
                                     .disarm = disarm,
                                     .on_stop = on_stop,
                                     .on_step = on_step,
                                     .prepare = prepare};
