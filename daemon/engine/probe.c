/* Turns a trap into a hit record, and sends that to the client. */
#include "daemon/engine/probe.h"

#include <inttypes.h>

#include "base/clock.h"
#include "daemon/engine/async_io.h"
#include "daemon/engine/capture.h"
#include "daemon/engine/ending_threads.h"
#include "daemon/engine/inline.h"
#include "daemon/engine/mappings.h"
#include "daemon/engine/open_calls.h"
#include "daemon/engine/shared_address_space.h"
#include "proto/condition.h"

bool probe_read(const struct probe *probe, union value *value)
{
    const struct memory memory = target_memory(probe->target);

    *value = (union value){0};
    return !probe->state->size ||
           memory_read(&memory, probe->state->address, value, MIN(probe->state->size, VALUE_MAX));
}

static bool read_bytes(const void *memory, uint64_t address, void *buffer, uint32_t size)
{
    return memory_read(memory, address, buffer, size);
}

bool probe_look(const struct probe *probe, bool uses_gap, struct inline_view *view)
{
    const struct memory memory = target_memory(probe->target);

    if (probe->state->progress)
        return inline_look(probe->state, uses_gap, read_bytes, &memory, view);
    *view = (struct inline_view){.old = probe->state->old};
    return probe_read(probe, &view->new);
}

void probe_remember(struct probe *probe)
{
    struct inline_view view;

    probe->state->pending_flags &= ~HIT_NO_OLD;
    if (!probe_look(probe, true, &view))
        probe->state->pending_flags |= HIT_NO_OLD;
    probe->state->old = view.new;
    probe->state->position = view.position;
}

void probes_accept_write(const struct target *target, uint64_t address, uint64_t size)
{
    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        PROBES_FOREACH (probe, target, engine_id)
            if (ranges_overlap(address, size, probe->state->address, probe->state->size))
                probe_remember(probe);
}

bool probe_has_changed(const struct probe *probe)
{
    struct inline_view view;

    return probe_look(probe, true, &view) && !view.is_unsure &&
           ((probe->state->pending_flags & HIT_NO_OLD) ||
            memcmp(view.new.bytes, view.old.bytes, MIN(probe->state->size, VALUE_MAX)) != 0);
}

static void append_large_values(struct hit_event *hit, const struct large_trap *large)
{
    struct large_values *values = hit_large_values(hit);

    *values = (struct large_values){large->touched_address, large->touched_size,
                                    large->accessed_address, large->accessed_size};
    memcpy(values->bytes, large->values, 2 * large->size);
    hit->flags |= HIT_LARGE;
    hit->address = large->address;
    hit->size = large->size;
    hit->event.size += event_padded(sizeof *values + 2 * large->size);
}

bool probe_admits(const struct probe *probe, struct hit_event *hit)
{
    const struct memory memory = target_memory(probe->target);

    return filter_change(probe->state, hit) &&
           filter_condition(hit, condition_run(probe->condition, hit, &memory));
}

void probe_notice_missed_write(struct probe *probe)
{
    if (!TAKE_AS(probe->has_missed_write, true) && !(probe->state->flags & PROBE_SHARED) &&
        !target_is_forbidden(probe->target))
        probe_notice(probe, "the bytes have changed unseen, as by another process, a device or "
                            "the kernel; the next hit is uncertain");
}

bool probe_hides_kernel_access(struct probe *probe, struct hit_event *hit)
{
    if (!probe->is_user_only || !(hit->flags & HIT_KERNEL))
        return false;
    /* The patched stores from before it must come before the notice. */
    inline_before_hit(probe, hit);
    if (hit_changed(probe->state, hit))
        probe_notice_missed_write(probe);
    return true;
}

/* A thread that still runs without stops may make more calls after the bytes have been read. */
static bool take_unseen_calls(struct probe *probe)
{
    if (!TAKE_AS(probe->has_unseen_calls, false))
        return false;
    probe->differed_at_exit = false;
    ending_threads_suspect_all(probe->ending_threads);
    MEMORY_THREADS_FOREACH (thread, probe->target->tracee)
        probe->has_unseen_calls |=
            thread->skips_calls && thread->state == THREAD_RUNNING && probe_covers(probe, thread);
    return true;
}

static void read_new_value(const struct probe *probe, struct hit_event *hit)
{
    const bool is_threaded = probe->target->tracee->threads->next;
    struct inline_view view;
    bool is_read = false;

    for (int i = 0; i < INLINE_LOOKS && (!i || view.has_moved); i++)
        is_read = probe_look(probe, is_threaded, &view);
    if (!is_read)
        hit->flags |= HIT_NO_NEW;
    else if (probe->state->progress)
        hit->flags |= inline_catch_up(probe->state, &view, is_threaded);
    hit->new = view.new;
}

void probe_on_trap(struct probe *probe, const struct trap *trap)
{
    const struct target *target = probe->target;
    const struct memory memory = target_memory(target);
    struct probe_state *state = probe->state;
    struct hit_event *hit = target->host->scratch;

    if (probe->is_retired)
        return;
    *hit = (struct hit_event){
        .event.time = clock_now(),
        .flags = trap->flags,
        .tid = trap->thread->tid,
        .client_tid =
            target->host->pid_depth ? host_client_number(target->host, trap->thread->tid) : 0,
        .syscall = trap->syscall,
        .pc = trap->pc,
        .registers = *(trap->registers ?: thread_registers(trap->thread))};
    if (state->size) {
        const bool may_race =
            trap->may_race && (target->tracee->threads->next || target_next_sharer(target, NULL));

        if (trap->new)
            hit->new = *trap->new;
        else
            read_new_value(probe, hit);
        state->recent_pcs[state->traps % RECENT_PCS] = trap->flags & HIT_KERNEL ? 0 : trap->pc;
        if (!(trap->flags & HIT_KERNEL) &&
            (async_io_may_have_written(probe->async_io) || probe->has_async_write))
            hit->flags |= HIT_UNCERTAIN;
        if (take_unseen_calls(probe) && target->arch->slots.traps_after)
            hit->flags |= HIT_UNCERTAIN;
        if (ending_threads_cast_doubt(probe->ending_threads))
            hit->flags |= HIT_UNCERTAIN;
        if (may_race) {
            hit->flags |= HIT_THREADED;
            target->host->last_racy_trap = hit->event.time;
            source_start(target->host->catch_up, RACE_WINDOW_NS);
        }
        filter_value(state, hit, trap->may_race ? hit->tid : 0, false,
                     may_race ? target->host->caught_up_at : hit->event.time);
        if (open_calls_cast_doubt(probe->open_calls, trap->thread, hit_changed(state, hit))) {
            hit->flags |= HIT_UNCERTAIN;
            open_calls_note_sleepers(probe->open_calls);
        }
        if (probe->engine_id != BY_PAGES)
            probe_pass_on_value(probe, trap->thread);
    }
    if (target_is_forbidden(probe->target))
        return;
    if (trap->large && trap->large->has_changed && probe->is_user_only && (hit->flags & HIT_KERNEL))
        probe_notice_missed_write(probe);
    if (probe_hides_kernel_access(probe, hit))
        return;
    if (!(filter_change(state, hit) || (trap->large && trap->large->has_changed)) ||
        !filter_condition(hit, trap->skips_condition
                                   ? CONDITION_FAILED
                                   : condition_run(probe->condition, hit, &memory))) {
        state->drops.filtered++;
        return;
    }
    /* A thread of another process in the same address space is not stopped, since the client does
     * not know that process. */
    if ((state->flags & PROBE_STOPS) && trap->thread->tracee == target->tracee)
        hit->flags |= HIT_STOPS;
    drop_counts_take(state, &hit->drops);
    capture_thread(target, hit, state->stack_limit);
    if (trap->large)
        append_large_values(hit, trap->large);
    probe_deliver(probe, hit);
}

void probe_deliver(struct probe *probe, struct hit_event *hit)
{
    const struct target *target = probe->target;
    const struct engine_host *host = target->host;

    inline_before_hit(probe, hit);
    hit->event.type = EVENT_HIT;
    hit->event.pid = target->pid ?: hit->event.pid;
    hit->event.watch = probe->state->watch;
    if (!(hit->flags & HIT_LARGE)) {
        hit->address = probe->state->address;
        hit->size = probe->state->size;
    }
    if (!hit->size)
        hit->flags = (hit->flags | HIT_EXACT) & ~(HIT_THREADED | HIT_UNCERTAIN);
    hit->flags |= probe->has_moved ? HIT_MOVED : 0;
    drop_counts_add(&hit->drops, &probe->carry);
    if ((hit->drops.lost | TAKE_AS(probe->has_missed_write, false)) && hit->size)
        hit->flags |= HIT_UNCERTAIN;
    /* Another thread may have written the bytes unseen. The filters do not get this flag, or
     * --changes would let every hit through. */
    if (probe->tid && hit->size && probe_remembers_old_value(probe))
        hit->flags |= HIT_UNCERTAIN;
    if (probe->owner && hit->tid != probe->owner && !TAKE_AS(probe->is_foreign_access_told, true))
        probe_notice(probe, "thread %d touches the copy of thread %d, at %#" PRIx64, hit->tid,
                     probe->owner, probe->state->address);
    if ((hit->flags & HIT_KERNEL) && !probe->stops_after_calls)
        hit->flags &= ~HIT_STOPS;

    mappings_send_for(target->mappings, hit);
    probe->carry = (struct drop_counts){0};
    if (!host->callbacks->emit(host->context, &hit->event)) {
        probe->carry = hit->drops;
        probe->carry.lost += 1 + hit->repeats;
    } else if (hit->flags & HIT_STOPS) {
        host->callbacks->stop_at_hit(probe, hit->tid,
                                     hit->flags & HIT_LARGE ? hit_large_values(hit)->touched_address
                                                            : hit->address);
    }
}

void probe_take_drops(struct probe *probe, struct drop_counts *drops)
{
    struct drop_counts counted;

    drop_counts_take(probe->state, &counted);
    drop_counts_add(drops, &counted);
    drop_counts_add(drops, &probe->carry);
    probe->carry = (struct drop_counts){0};
}

void probe_report_losses(struct probe *probe)
{
    struct watch_event head = {.event = {.type = EVENT_DROPS, .watch = probe->state->watch}};

    if (!probe->carry.lost && !probe->state->drops.lost)
        return;
    probe_take_drops(probe, &head.drops);
    __atomic_fetch_or(&probe->state->pending_flags, HIT_UNCERTAIN, __ATOMIC_SEQ_CST);
    target_emit_text(probe->target, &head.event, sizeof head, "");
}

void probe_lose_thread(struct probe *probe, const struct thread *thread, const struct error *reason)
{
    probe_notice(probe, "thread %d is not watched, which counts as one lost hit: %s", thread->tid,
                 reason->message);
    probe->state->drops.lost++;
}

void probe_abort(struct probe *probe, const char *reason)
{
    probe->end_reason = reason;
    probe->target->has_aborted = true;
}

void probe_move(struct probe *probe, const char *reason)
{
    const struct engine_host *host = probe->target->host;

    probe->move_reason = reason;
    probe->target->has_aborted = true;
    host->callbacks->wake(host->context);
}

void probe_notice(const struct probe *probe, const char *format, ...)
{
    const struct watch_event head = {.event = {.type = EVENT_NOTICE, .watch = probe->state->watch}};
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    target_emit_text(probe->target, &head.event, sizeof head, text);
}
