/* Arms and ends the client's watches. */
#include "daemon/worker/watchpoint.h"

#include <utlist.h>

#include "base/clock.h"
#include "daemon/engine/bpf/bpf.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/inline.h"
#include "daemon/engine/mappings.h"
#include "daemon/engine/missed_writes.h"
#include "daemon/engine/sampler.h"
#include "daemon/engine/unmapped.h"
#include "daemon/worker/queue.h"
#include "daemon/worker/thread_copies.h"
#include "daemon/worker/watch_probes.h"

#define SWEEP_INTERVAL (250 * MILLISECOND)
/* With `userOnly`, the sweep is also what finds the kernel's writes and new mappings. */
#define USER_ONLY_SWEEP_INTERVAL (20 * MILLISECOND)

enum { WATCHES_MAX = 1 << 16 };

struct watchpoint *watchpoint_find(const struct worker *worker, uint32_t id)
{
    struct watchpoint *watch;

    HASH_FIND(hh, worker->watches, &id, sizeof id, watch);
    return watch;
}

struct probe *watchpoint_first_probe(const struct watchpoint *watch)
{
    return utarray_len(watch->probes) ? ARRAY_DATA(struct probe *, watch->probes)[0] : NULL;
}

bool watchpoint_has_raced(const struct worker *worker, const struct hit_event *hit)
{
    const struct watchpoint *watch = watchpoint_find(worker, hit->event.watch);

    if (!watch)
        return true;
    /* In this order, a call that returns in between has counted as a race. */
    ARRAY_FOREACH (struct probe *, probe, watch->probes)
        if ((*probe)->state->address == hit->address &&
            (((*probe)->engine_id == BY_BPF && bpf_may_overlap_call(*probe, hit->event.time)) ||
             (uint32_t)(*probe)->state->races != hit->races))
            return true;
    return false;
}

void watchpoints_count_coming_races(const struct worker *worker, uint64_t time, bool may_stop)
{
    for (struct attachment *process = worker->processes;
         process && queue_is_delaying(worker->queue); process = process->hh.next)
        engines_count_coming_races(&process->target, time - MIN(time, RACE_WINDOW_NS), may_stop);
}

void watchpoints_release_hits(const struct worker *worker)
{
    watchpoints_count_coming_races(worker, clock_now(), true);
    queue_release_all(worker->queue);
}

static void disarm(struct watchpoint *watch)
{
    while (utarray_len(watch->probes))
        watchpoint_remove_probe(watch, utarray_len(watch->probes) - 1);
}

static void watchpoint_free(struct watchpoint *watch)
{
    watch->process->thread_local_watches -= watchpoint_is_on_copies(watch);
    watch->process->call_stops.user_only_watches -= watch->pattern.is_user_only;
    HASH_DEL(watch->process->worker->watches, watch);
    DL_DELETE(watch->process->watches, watch); // NOLINT(*NullDereference): it is in the list
    array_free(watch->probes);
    free(watch->pattern.condition);
    free(watch);
}

static void schedule_sweep(const struct attachment *process)
{
    source_start(process->worker->sweep,
                 process->call_stops.user_only_watches ? USER_ONLY_SWEEP_INTERVAL : SWEEP_INTERVAL);
}

struct error *watchpoint_add(struct attachment *process, const struct watchpoint *wanted,
                             struct watchpoint **result)
{
    struct worker *worker = process->worker;
    const struct condition *condition = wanted->pattern.condition;

    if (HASH_COUNT(worker->watches) == WATCHES_MAX)
        return error_new(ERROR_INVALID, "a client has at most %d watches", WATCHES_MAX);

    struct watchpoint *watch = xmemdup(wanted, sizeof *wanted);
    watch->pattern.own_state.watch = watch->id = ++worker->last_watch;
    watch->pattern.target = &process->target;
    watch->pattern.condition = condition->length ? xmemdup(condition, sizeof *condition) : NULL;
    watch->process = process;
    watch->probes = ARRAY_NEW(struct probe *);
    process->thread_local_watches += watchpoint_is_on_copies(watch);
    process->call_stops.user_only_watches += watch->pattern.is_user_only;
    HASH_ADD(hh, worker->watches, id, sizeof watch->id, watch);
    DL_APPEND(process->watches, watch);

    struct error *error = watchpoint_is_on_copies(watch)
                              ? thread_copies_arm(watch)
                              : watchpoint_add_probe(watch, &watch->pattern);
    if (!error && !watchpoint_first_probe(watch))
        error = error_new(ERROR_GONE, "process %d has no such thread left", process->target.pid);
    if (error) {
        disarm(watch);
        watchpoint_free(watch);
        return error;
    }
    if (!process->target.mappings && watch->pattern.placement != PLACEMENT_SOFTWARE)
        process->target.mappings = mappings_new(&process->target, engines_flush);
    schedule_sweep(process);
    *result = watch;
    return NULL;
}

void watchpoints_sweep(void *context)
{
    static const enum engine_id swept[] = {BY_BPF, BY_SDTRIG, BY_SLOTS, BY_STEPPING};
    struct worker *worker = context;

    for (struct attachment *process = worker->processes; process; process = process->hh.next) {
        if (process->call_stops.user_only_watches && process->target.awaiting_probes) {
            probes_find_new_mappings(&process->target, NULL);
            schedule_sweep(process);
        }
        for (size_t i = 0; i < COUNT_OF(swept); i++)
            PROBES_FOREACH (probe, &process->target, swept[i]) {
                probe_poll_for_change(probe);
                inline_advise(probe);
                schedule_sweep(process);
            }
    }
}

void watchpoint_list(struct watchpoint *watch, const char *label)
{
    const struct probe *probe = watchpoint_first_probe(watch);
    struct broker_request note = {
        BROKER_NOTE_WATCH,          .pid = probe->target->pid, .tid = probe->tid,
        .index = probe->slots,      .access = probe->access,   .address = probe->state->address,
        .size = probe->state->size, .watch = watch->id,        .engine = engine_of(probe)};

    /* A debugger sets and clears many of these at each stop, and they take no slot from others. */
    if (probe->placement == PLACEMENT_SOFTWARE)
        return;
    snprintf(note.label, sizeof note.label, "%s", label);
    broker_tell(probe->target->host->broker, &note);
    watch->is_listed = true;
}

void watchpoint_end(struct watchpoint *watch, const char *reason)
{
    struct watch_event head = {.event = {.type = EVENT_ENDED, .watch = watch->id}};
    const struct target *target = &watch->process->target;

    disarm(watch);
    if (watch->is_listed)
        broker_tell(
            target->host->broker,
            &(struct broker_request){BROKER_NOTE_END, .pid = target->pid, .watch = watch->id});
    head.drops = watch->drops;
    /* If the right to trace is lost, that is the real cause of whatever an engine has run into. */
    if (target_is_forbidden(&watch->process->target))
        reason = ACCESS_LOST;
    target_emit_text(target, &head.event, sizeof head, reason);
    watchpoint_free(watch);
}

void watchpoints_end(struct attachment *process, const char *reason)
{
    sampler_stop(&process->target, !strcmp(reason, ENDED_WITH_PROCESS));
    while (process->watches)
        watchpoint_end(process->watches, reason);
}

void watchpoints_end_traced(struct attachment *process, const char *reason)
{
    struct watchpoint *watch, *next;

    DL_FOREACH_SAFE (process->watches, watch, next)
        if (watchpoint_is_on_copies(watch) || watchpoint_first_probe(watch)->needs_tracing)
            watchpoint_end(watch, reason);
}

static struct error *move_probes(struct watchpoint *watch)
{
    ARRAY_FOREACH (struct probe *, probe, watch->probes) {
        if (!(*probe)->move_reason)
            continue;
        TRY(engines_move(*probe));
        if (watch->is_listed)
            watchpoint_list(watch, "");
    }
    return NULL;
}

void watchpoints_end_aborted(struct attachment *process)
{
    struct watchpoint *watch, *next;

    process->target.has_aborted = false;
    DL_FOREACH_SAFE (process->watches, watch, next) {
        AUTO(error_free) struct error *error = move_probes(watch);
        const char *reason = error ? error->message : NULL;

        ARRAY_FOREACH (struct probe *, probe, watch->probes)
            reason = reason ?: (*probe)->end_reason;
        if (reason)
            watchpoint_end(watch, reason);
    }
}
