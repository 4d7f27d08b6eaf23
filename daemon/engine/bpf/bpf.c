/* Implements the bpf engine, the fastest one. The broker opens perf events or uprobes that run our
 * BPF program in the target's thread, so the target does not stop. */
#include "daemon/engine/bpf/bpf.h"

#include "arch/slots.h"
#include "base/clock.h"
#include "daemon/engine/bpf/open_files.h"
#include "daemon/engine/bpf/reader.h"
#include "daemon/engine/bpf/uprobe.h"
#include "daemon/engine/engine.h"

/* How long to race with new threads, before and after freezing the process. */
#define ATTACH_RETRY_TIME (500 * MILLISECOND)

enum { WIDEST_ACCESS = 2048 };

struct armed_probe {
    uint32_t index;
    /* A slot for reads must not trap in the kernel, so the kernel's accesses take extra slots. They
     * are given up when another watch needs them. */
    bool has_spare_slots;
    bool is_uprobe;
    struct uprobe_pin pin;
};

static struct error *ask_broker(const struct probe *probe, enum broker_operation operation,
                                uint32_t flags, uint64_t *value)
{
    const struct armed_probe *armed = probe->data;

    return target_ask_broker(
        probe->target,
        (struct broker_request){
            operation, .tid = probe->tid, .index = armed->index, .access = probe->access,
            .flags = flags | (probe->may_widen ? ARM_MAY_WIDEN : 0), .watch = probe->state->watch,
            .address = probe->state->address, .size = probe->state->size},
        value, NULL);
}

static bool failed_with(struct error **error, enum error_code code)
{
    if (!*error || (*error)->code != code)
        return false;
    error_free(TAKE(*error));
    return true;
}

/* Resets the counts first, so that traps from an abandoned attempt do not count in this one. */
static struct error *try_slots(struct probe *probe, uint32_t flags)
{
    struct bpf_probe *shared = (struct bpf_probe *)probe->state;
    uint64_t sharing;

    shared->runs = shared->skips = shared->state.drops.lost = 0;
    TRY(ask_broker(probe, BROKER_ARM, flags | (probe->target->follows_forks ? ARM_THREADS_ONLY : 0),
                   &sharing));
    probe->sharing = sharing;
    return NULL;
}

static struct error *retry_slots(struct probe *probe, uint32_t flags)
{
    const uint64_t deadline = clock_now() + ATTACH_RETRY_TIME;
    struct error *error;

    do
        error = try_slots(probe, flags);
    while (clock_now() < deadline && failed_with(&error, ERROR_AGAIN));
    return error;
}

/* Freezing disturbs blocking calls, so it is the last resort against a stream of new threads. */
static struct error *arm_threads(struct probe *probe, uint32_t flags)
{
    struct error *error = retry_slots(probe, flags);

    if (!failed_with(&error, ERROR_AGAIN))
        return error;
    TRY(target_trace(probe->target, FREEZE_ALL));
    return retry_slots(probe, flags);
}

static void notice_missing_kernel_writes(const struct probe *probe)
{
    __atomic_fetch_or(&probe->state->flags, PROBE_MISSES_CALLS, __ATOMIC_SEQ_CST);
    probe_notice(probe,
                 "no slot is spare for the kernel's accesses, so only those of calls such as "
                 "read are reported, and the first hit after any other call is uncertain");
}

static bool free_spare_slots(const struct target *target)
{
    PROBES_FOREACH (probe, target, BY_BPF) {
        if (!TAKE_AS(((struct armed_probe *)probe->data)->has_spare_slots, false))
            continue;
        error_free(ask_broker(probe, BROKER_FREE_SPARE_SLOTS, 0, NULL));
        notice_missing_kernel_writes(probe);
        return true;
    }
    return false;
}

/* The kernel turns a slot off while it widens it, so the process is frozen for that. */
static bool merge_slots(struct probe *probe)
{
    uint64_t can = false, did = false;

    error_free(ask_broker(probe, BROKER_MERGE, 0, &can));
    if (can)
        error_free(target_trace(probe->target, FREEZE_ALL)
                       ?: ask_broker(probe, BROKER_MERGE, ARM_FROZEN, &did));
    return did;
}

static struct error *arm_slots(struct probe *probe)
{
    struct slot_range ranges[SLOTS_MAX];
    const bool reads = probe->target->arch->slots.traps_after &&
                       (probe->state->flags & PROBE_READS) &&
                       !is_kernel_address(probe->state->address);
    const uint64_t count =
        slots_cover(probe->target->arch, probe->state->address, probe->state->size, ranges);

    if (count > SLOTS_MAX || probe->state->size > VALUE_MAX)
        return error_new(ERROR_NO_SLOT, "too few hardware slots are free");
    probe->state->flags |= count > 1 ? PROBE_SPLIT : 0;
    probe->slots = count;

    struct error *error = arm_threads(probe, ARM_KERNEL_WRITES);
    ((struct armed_probe *)probe->data)->has_spare_slots = reads && !error;
    if (!failed_with(&error, ERROR_NO_SLOT))
        return error;

    const uint32_t flags = reads ? 0 : ARM_KERNEL_WRITES;
    do {
        error = arm_threads(probe, flags);
        if (probe->may_widen && failed_with(&error, ERROR_NO_SLOT))
            error = arm_threads(probe, flags | ARM_JOIN_WIDER);
    } while (error && error->code == ERROR_NO_SLOT &&
             (free_spare_slots(probe->target) || merge_slots(probe)) &&
             failed_with(&error, ERROR_NO_SLOT));
    if (!error && reads)
        notice_missing_kernel_writes(probe);
    return error;
}

/* A uprobe cannot serve a breakpoint that stops, since the signal would come only after the
 * instruction. */
static bool may_take_uprobe(const struct probe *probe)
{
    return probe->access == ACCESS_EXECUTE && !probe->tid && probe->target->pid != WHOLE_MACHINE &&
           probe->placement == PLACEMENT_ANY && !(probe->state->flags & PROBE_STOPS);
}

/* Refuses what cannot work on a CPU such as arm64, where a slot traps before the access and the
 * kernel then steps the thread past it. */
static struct error *check_stepped_slots(const struct probe *probe)
{
    if (probe->target->arch->slots.traps_after || probe->target->pid == WHOLE_MACHINE)
        return NULL;
    /* A signal from BPF would arrive by an interrupt, some instructions late. */
    if ((probe->state->flags & PROBE_STOPS) || !(probe->state->size || may_take_uprobe(probe)))
        return error_new(ERROR_UNSUPPORTED,
                         "on %s BPF cannot stop a thread, and breaks only by "
                         "uprobes: use the ptrace engine",
                         probe->target->arch->name);
    return NULL;
}

static struct error *arm_code(struct probe *probe)
{
    if (probe->target->arch->slots.traps_after || probe->target->pid == WHOLE_MACHINE) {
        struct error *error = arm_slots(probe);

        if (!may_take_uprobe(probe) || !failed_with(&error, ERROR_NO_SLOT))
            return error;
    }
    TRY(uprobe_check(probe));
    probe->slots = 0;
    probe->how = "uprobe";
    ((struct armed_probe *)probe->data)->is_uprobe = true;
    return ask_broker(probe, BROKER_UPROBE, 0, NULL);
}

static struct error *arm_probe(struct probe *probe)
{
    if (probe->needs_tracing)
        TRY(target_trace(probe->target, FREEZE_CODE));
    if (probe->state->size <= VALUE_MAX)
        probe_remember(probe);
    TRY(probe->state->size ? arm_slots(probe) : arm_code(probe));
    probe_examine_open_files(probe);
    bpf_reader_start(probe);
    return NULL;
}

static struct error *arm(struct probe *probe)
{
    struct engine_host *host = probe->target->host;
    struct armed_probe armed = {0};

    TRY(check_stepped_slots(probe));
    TRY(bpf_reader_open(host));
    TRY(bpf_reader_add(host->bpf, probe, &armed.index));
    probe->data = xmemdup(&armed, sizeof armed);

    struct error *error = arm_probe(probe);
    if (error) {
        bpf_reader_remove(host->bpf, armed.index, 0);
        free(TAKE(probe->data));
    }
    return error;
}

/* Only x86 remembers the old value. A probe on one thread traps no other's hit. */
static bool needs_open_calls(const struct probe *probe)
{
    return probe->target->arch->slots.traps_after && probe->state->size && !probe->tid &&
           probe->target->pid != WHOLE_MACHINE;
}

bool bpf_may_overlap_call(struct probe *probe, uint64_t time)
{
    const struct probe_state *state = probe->state;

    if (!needs_open_calls(probe))
        return false;

    /* The later the search, the more of the harmless calls have returned. */
    const bool is_too_early =
        state->calls_seen_at < time + RACE_WINDOW_NS / 2 && clock_now() >= time + RACE_WINDOW_NS;
    if (state != &probe->own_state && (state->calls_seen_at < time || is_too_early))
        error_free(ask_broker(probe, BROKER_FIND_OPEN_CALLS, 0, NULL));
    return state->calls_seen_at < time || state->open_call_since < time ||
           (state->flags & PROBE_MISSES_CALLS);
}

static void disarm(struct probe *probe)
{
    AUTO_FREE const struct armed_probe *armed = probe->data;
    uint64_t traps = 0;

    bpf_reader_drain(probe->target->host->bpf, 0);

    /* The hits that are still held back need a search, which cannot be made afterwards. */
    const bool needs_search =
        needs_open_calls(probe) && probe->state->calls_seen_at < probe->last_threaded_hit;
    /* If the broker has gone, so have its slots. */
    error_free(ask_broker(probe, BROKER_DISARM, needs_search ? DISARM_AFTER_SEARCH : 0, &traps));
    bpf_reader_remove(probe->target->host->bpf, armed->index, traps);
}

#define WENT_SILENT                                                                                \
    "the main thread has exited, which has silenced the uprobe, and any number of hits may have "  \
    "been missed"

/* The kernel finds a uprobe's process through the main thread. Where a uprobe has gone silent, the
 * kernel has counted nothing, so the gap is reported as one lost hit. */
static void keep_uprobes_alive(const struct target *target)
{
    bool has_looked = false;

    PROBES_FOREACH (probe, target, BY_BPF) {
        struct armed_probe *armed = probe->data;

        if (!armed->is_uprobe || probe->move_reason)
            continue;
        if (!TAKE_AS(has_looked, true) && !has_lost_main_thread(target))
            return;

        const bool is_silent = uprobe_is_silent(probe);
        add_count(&probe->state->drops.lost, is_silent);
        if (!uprobes_outlive_main_thread() || !uprobe_keep_pinned(probe, armed->index, &armed->pin))
            probe_move(probe,
                       is_silent
                           ? WENT_SILENT
                           : "the main thread has exited, and a uprobe needs a thread that lasts");
        else if (is_silent)
            probe_notice(probe, WENT_SILENT);
    }
}

/* Among other times, this is called whenever a thread has exited. */
static void flush(struct target *target)
{
    bpf_reader_drain(target->host->bpf, 0);
    keep_uprobes_alive(target);
}

static void on_stop(struct target *target, struct thread *thread)
{
    bpf_reader_drain(target->host->bpf, thread->tid);
}

/* On arm64 the kernel reports only one of the slots that an instruction touches. If that is this
 * probe's, the kernel steps the thread past a nearby slot of the ptrace engine, which misses the
 * access. */
static bool hides_traced_slot(const struct probe *probe)
{
    const struct probe_state *own = probe->state;

    PROBES_FOREACH (other, probe->target, BY_SLOTS)
        if (other->state->size &&
            ranges_overlap(own->address - WIDEST_ACCESS, own->size + 2 * WIDEST_ACCESS,
                           other->state->address, other->state->size))
            return true;
    return false;
}

static unsigned prepare(struct target *target, struct thread *thread)
{
    unsigned needs = 0;

    PROBES_FOREACH (probe, target, BY_BPF) {
        ((struct bpf_probe *)probe->state)->is_traced = true;
        if (!target->arch->slots.traps_after && probe->state->size && hides_traced_slot(probe))
            probe_move(probe, "one instruction could touch it and a watch that has to stop");
        /* A signal would cut the kernel's copy short, so a hit by the kernel stops the thread only
         * when the system call returns. */
        if (probe->stops_after_calls && probe_covers(probe, thread))
            needs = NEED_CALLS;
    }
    return needs;
}

const struct engine bpf_engine = {.kind = ENGINE_BPF,
                                  .arm = arm,
                                  .disarm = disarm,
                                  .flush = flush,
                                  .on_stop = on_stop,
                                  .on_step = on_stop,
                                  .prepare = prepare};
