/* Implements the inline engine: it watches how often stores trap, decides when to patch and when to
 * withdraw, and acts on the stops of a patched process. */
#include "daemon/engine/inline.h"

#include <inttypes.h>

#include "arch/x86/x86.h"
#include "base/clock.h"
#include "base/crash.h"
#include "daemon/engine/inline/checks.h"
#include "daemon/engine/inline/evacuate.h"
#include "daemon/engine/inline/inliner.h"

#define SLOWEST_POLL (8 * MILLISECOND)
#define CHECK_INTERVAL (250 * MILLISECOND)
#define FIRST_PAUSE (100 * MILLISECOND)
#define LONGEST_PAUSE (10 * SECOND)
#define RIVAL_PAUSE (2 * SECOND)

enum {
    DUE_TRAPS_MIN = 128,
    DUE_TRAPS_MAX = 4096,
    TRAP_NS = 4000,           /* roughly */
    STOPPING_TRAP_FACTOR = 8, /* a trap that stops its thread takes about this much longer */
    QUIET_POLLS = 100,
    /* A site that cannot be patched gets a notice once it has trapped this often. */
    TOLD_TRAPS = 10000,
    TOLD_SITES_MAX = 3,
};

static void tell(const struct probe *probe, const char *reason)
{
    probe_notice(probe, "the inline engine cannot speed this watch up, so every access traps: %s",
                 reason);
}

static void tell_all(struct inliner *inliner, const char *reason)
{
    if (inliner->told_refusal && !strcmp(inliner->told_refusal, reason))
        return;
    free(TAKE_AS(inliner->told_refusal, xstrdup(reason)));
    for (size_t i = 0; i < inliner->probe_count; i++)
        tell(inliner->probes[i], reason);
}

/* Each change to the process has to pay for itself, so the next one waits for as many traps as
 * would have taken the same time. */
static void charge(struct inliner *inliner, uint64_t time)
{
    const struct engine_host *host = inliner->target->host;
    const uint64_t factor = inliner->probes[0]->engine_id == BY_SLOTS ? STOPPING_TRAP_FACTOR : 1;
    const uint64_t traps = MIN(time / TRAP_NS, DUE_TRAPS_MAX) / factor;

    inliner->due_traps = MAX(traps, DUE_TRAPS_MIN);
    inliner->sites.traps = 0;
    inliner->is_changing = false;
    host->callbacks->wake(host->context);
}

void inline_withdraw(struct target *target)
{
    struct inliner *inliner = target->inliner;

    if (!inliner || !inliner->region || TAKE_AS(inliner->is_changing, true))
        return;

    const uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    inliner_remove(inliner);
    charge(inliner, clock_ns(CLOCK_THREAD_CPUTIME_ID) - start + inliner->setup_time);
}

void inline_give_up(struct target *target, const char *reason)
{
    if (!target->inliner)
        return;
    inline_withdraw(target);
    target->inliner->paused_until = UINT64_MAX;
    tell_all(target->inliner, reason);
}

static void give_up_if_faulted(struct inliner *inliner)
{
    if (TAKE_AS(inliner->has_faulted, false))
        inline_give_up(inliner->target, "its code in the process has faulted, as on a full stack");
}

static void install(struct inliner *inliner)
{
    const uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const bool is_first = !inliner->region;
    bool is_final = false;

    inliner->is_changing = true;
    AUTO(error_free) struct error *error = inliner_install(inliner, &is_final);
    const uint64_t time = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    inliner->setup_time = is_first ? time : inliner->setup_time;
    charge(inliner, is_first && !error ? 0 : time);
    /* Any check can fail if the process ends or calls exec meanwhile. */
    if (!error || error->code == ERROR_AGAIN || error->code == ERROR_GONE ||
        proc_memory_is_gone(inliner->target->mem))
        return;
    inliner->pause = MIN(MAX(2 * inliner->pause, FIRST_PAUSE), LONGEST_PAUSE);
    inliner->paused_until = is_final ? UINT64_MAX : clock_now() + inliner->pause;
    tell_all(inliner, error->message);
}

static bool is_due(struct inliner *inliner)
{
    const struct target *target = inliner->target;
    bool has_work = inliner->region && !inliner->is_shared;

    for (struct site *site = inliner->sites.table; site; site = site->hh.next) {
        has_work |= site_is_due(site);
        if (site->refusal && site->traps >= TOLD_TRAPS && !TAKE_AS(site->is_told, true) &&
            inliner->told_sites++ < TOLD_SITES_MAX)
            probe_notice(inliner->probes[0],
                         "the store before %#" PRIx64 " cannot be patched, and keeps trapping: %s",
                         site->pc, site->refusal);
    }
    return has_work && inliner->sites.traps >= inliner->due_traps &&
           clock_now() >= inliner->paused_until && !target->host->callbacks->is_controlled(target);
}

static void take_requests(struct inliner *inliner)
{
    struct region *region = inliner->region;
    const uint32_t requests = __atomic_load_n(&region->file->shared.requests, __ATOMIC_ACQUIRE);
    const uint64_t now = clock_now();
    const bool is_remapped =
        (requests & REQUEST_REMAP) || (now > inliner->checked_at + CHECK_INTERVAL &&
                                       (inliner->checked_at = now, !region_has_its_pages(region)));

    if (is_remapped || (requests & REQUEST_RIVAL)) {
        inline_withdraw(inliner->target);
        /* Other code may come to lie at the same addresses. */
        hot_sites_clear(&inliner->sites);
        if (requests & REQUEST_RIVAL)
            inliner->paused_until = MAX(inliner->paused_until, now + RIVAL_PAUSE);
    } else if (requests & REQUEST_UNSHARED) {
        inliner_take_unsharing(inliner);
        region->target->host->callbacks->wake(region->target->host->context);
    } else if (TAKE_AS(region->config.stack_gap, region->target->stack_gap) !=
               region->target->stack_gap) {
        region_send_config(region);
    }
}

static void note_races(struct probe *probe)
{
    const uint64_t races = __atomic_load_n(&probe->state->races, __ATOMIC_SEQ_CST);

    if (TAKE_AS(probe->seen_races, races) != races)
        probe->raced_at = clock_now();
}

/* A race casts doubt on the hits before it. But traps that race can also lose their place among the
 * patched stores, from which the next traps take their values. */
static void doubt_after_race(struct probe *probe, struct hit_event *hit)
{
    note_races(probe);
    if (hit->event.time < probe->raced_at + RACE_WINDOW_NS)
        hit->flags |= HIT_UNCERTAIN;
}

static void on_poll(void *context)
{
    struct inliner *inliner = context;
    const enum ring_state state = inliner->region ? ring_reader_poll(inliner->reader) : RING_IDLE;
    bool has_trapped = false;

    if (state == RING_DAMAGED)
        inline_give_up(inliner->target, "the program has overwritten the engine's records, and "
                                        "any number of hits may have been lost");
    if (inliner->region)
        take_requests(inliner);
    for (size_t i = 0; i < inliner->probe_count; i++) {
        note_races(inliner->probes[i]);
        has_trapped |=
            hot_sites_sample(&inliner->sites, inliner->probes[i], &inliner->seen_traps[i]);
    }
    if (has_trapped && is_due(inliner))
        install(inliner);
    give_up_if_faulted(inliner);
    inliner->quiet_polls = has_trapped || state != RING_IDLE ? 0 : inliner->quiet_polls + 1;
    if (inliner->paused_until != UINT64_MAX)
        source_start(inliner->timer, state == RING_BEHIND                 ? 0
                                     : inliner->quiet_polls < QUIET_POLLS ? MILLISECOND
                                                                          : SLOWEST_POLL);
}

static void adopt(struct probe *probe)
{
    struct target *target = probe->target;
    AUTO(images_done) struct images images = {0};
    const char *reason = check_probe(probe);

    if (!reason) {
        images_load(&images, target);
        reason = check_place(probe, &images);
    }
    if (!reason && target->inliner && target->inliner->probe_count == INLINE_WATCHES_MAX)
        reason = "four other watches of the process use it already";
    if (reason) {
        tell(probe, reason);
        return;
    }
    if (!target->inliner) {
        struct inliner *inliner = target->inliner = NEW(struct inliner);

        inliner->target = target;
        inliner->timer = source_timer(target->host->loop, on_poll, inliner);
        inliner->areas = ARRAY_NEW(struct area);
        inliner->due_traps = DUE_TRAPS_MIN;
    }
    probe->is_inlined = true;
    target->inliner->seen_traps[target->inliner->probe_count] = probe->state->traps;
    target->inliner->probes[target->inliner->probe_count++] = probe;
    source_start(target->inliner->timer, MILLISECOND);
}

void inline_on_armed(struct probe *probe)
{
    if (probe->wants_inline)
        adopt(probe);
    else
        inline_advise(probe);
}

void inline_drop(struct probe *probe)
{
    struct inliner *inliner = probe->target->inliner;
    size_t index = 0;

    inline_withdraw(probe->target);
    probe->is_inlined = false;
    while (inliner->probes[index] != probe)
        index++;
    inliner->probes[index] = inliner->probes[--inliner->probe_count];
    inliner->seen_traps[index] = inliner->seen_traps[inliner->probe_count];
    if (inliner->probe_count)
        return;
    source_free(inliner->timer);
    hot_sites_clear(&inliner->sites);
    array_free(inliner->areas);
    free(inliner->told_refusal);
    free(TAKE(probe->target->inliner));
}

bool inline_needs_tracing(const struct target *target)
{
    return target->inliner && target->inliner->region;
}

/* A core dump is to show the program as it was built. */
static bool dumps_core(const struct thread *thread)
{
    return (signal_is_crash(thread->signal) || thread->signal == SIGQUIT ||
            thread->signal == SIGXCPU || thread->signal == SIGXFSZ) &&
           !(thread_caught_signals(thread) & SIGNAL_BIT(thread->signal));
}

static void on_fork(struct inliner *inliner, struct thread *thread)
{
    struct tracee *child = tracee_find(thread->tracee->tracer, thread->stop.detail);

    /* A child in the same memory has its parent's thread pointer, and may not stay traced. */
    if (child && child->breakpoints == thread->tracee->breakpoints) {
        inline_withdraw(inliner->target);
        return;
    }
    /* After a fork that no hook has seen, the child sees what the other threads still write. */
    if (thread->tracee->threads->next)
        tracee_freeze(thread->tracee, FREEZE_CODE);
    inliner_clean_child(inliner, thread);
    if (inliner->region->file->shared.requests & REQUEST_UNSHARED)
        inliner_take_unsharing(inliner);
}

void inline_on_stop(struct target *target, struct thread *thread)
{
    struct inliner *inliner = target->inliner;
    const enum stop_kind kind = thread->stop.kind;

    if (!inline_needs_tracing(target))
        return;
    if (kind == STOP_EXEC) {
        inline_withdraw(target);
    } else if (kind == STOP_GONE) {
        ring_reader_drain(inliner->reader, false);
        ring_reader_remove_thread(inliner->reader, thread->tid);
        region_remove_thread(inliner->region, thread->tid);
    } else if (kind == STOP_BORN) {
        inliner_add_thread(inliner, thread);
    } else if (kind == STOP_FORK || kind == STOP_VFORK) {
        on_fork(inliner, thread);
    } else if (kind != STOP_CALL_ENTRY && kind != STOP_CALL_EXIT) {
        inliner->has_faulted |= !evacuate(inliner->region, inliner->areas, thread);
        if (thread->signal && dumps_core(thread))
            inline_withdraw(target);
    }
    give_up_if_faulted(inliner);
}

void inline_on_exiting(const struct target *target, const struct thread *thread)
{
    if (inline_needs_tracing(target) && target->inliner->reader)
        ring_reader_name_thread(target->inliner->reader, thread->tid);
}

void inline_flush(struct target *target)
{
    if (inline_needs_tracing(target) && !ring_reader_is_delivering(target->inliner->reader))
        ring_reader_drain(target->inliner->reader, false);
}

void inline_before_hit(struct probe *probe, struct hit_event *hit)
{
    const struct target *target = probe->target;
    struct mark mark;

    if (!inline_needs_tracing(target) || ring_reader_is_delivering(target->inliner->reader))
        return;
    if (probe->is_inlined)
        doubt_after_race(probe, hit);
    if (areas_find_mark(target->inliner->areas, hit->pc, &mark) && mark.state == STATE_PLAIN) {
        hit->registers.value[X86_RIP] = hit->pc = mark.original;
        hit_read_code(target, hit);
    }
    inline_hide_patches(target, hit->pc - CODE_BEFORE, hit->code, sizeof hit->code);
    ring_reader_catch_up(target->inliner->reader, probe, hit);
}

void inline_hide_patches(const struct target *target, uint64_t address, uint8_t *bytes, size_t size)
{
    if (inline_needs_tracing(target))
        areas_hide_patches(target->inliner->areas, address, bytes, size);
}
