/* Turns the records of the BPF program or the RISC-V module into hits. */
#include "daemon/engine/bpf/delivery.h"

#include "daemon/engine/bpf/alarms.h"
#include "daemon/engine/bpf/attribute_trap.h"
#include "daemon/engine/bpf/open_files.h"
#include "daemon/engine/mappings.h"
#include "daemon/engine/missed_writes.h"

/* Discards a record, but carries its counts over to the next one. */
static void drop(struct probe *probe, const struct hit_event *hit, bool is_access)
{
    drop_counts_add(&probe->carry, &hit->drops);
    probe->carry.filtered += is_access;
}

/* The BPF program has found the bytes changed after a system call. That is a hit if the call can
 * have changed them. If the change was a write of another thread whose trap was late, that trap has
 * shown no change since, and has counted as a race. */
static void deliver_untrapped(struct probe *probe, struct hit_event *hit,
                              enum syscall_effect effect)
{
    const bool was_late_trap = (uint32_t)probe->state->races != hit->races;
    const bool has_other_cause =
        was_late_trap || probe->has_missed_write || (probe->state->flags & PROBE_SHARED);

    hit->flags &= ~(HIT_UNTRAPPED | HIT_BY_ARGUMENT);
    if (effect == EFFECT_NONE || (effect == EFFECT_ANYWHERE && has_other_cause)) {
        drop(probe, hit, false);
        if (!was_late_trap)
            probe_notice_missed_write(probe);
        return;
    }
    hit->flags |= effect == EFFECT_ANYWHERE ? HIT_UNCERTAIN : 0;
    if (probe_admits(probe, hit))
        probe_deliver(probe, hit);
    else
        drop(probe, hit, true);
}

/* A change that a late trap has explained since is no access by the kernel. */
static bool is_hidden(struct probe *probe, struct hit_event *hit)
{
    if (probe->is_user_only && (hit->flags & HIT_UNTRAPPED) &&
        (uint32_t)probe->state->races != hit->races)
        return true;
    return probe_hides_kernel_access(probe, hit);
}

void delivery_release(struct delivery *delivery, struct table_entry *entry)
{
    AUTO_FREE struct hit_event *hit = TAKE(entry->held);

    if (!hit)
        return;
    delivery->held_count--;
    if (is_hidden(entry->probe, hit)) {
        drop(entry->probe, hit, false);
    } else if (hit->flags & HIT_UNTRAPPED) {
        deliver_untrapped(entry->probe, hit, entry->effect);
    } else if (hit->flags & HIT_REJECTED) {
        drop(entry->probe, hit, true);
    } else {
        hit->flags &= ~HIT_CONTINUES;
        probe_deliver(entry->probe, hit);
    }
}

void delivery_release_all(struct delivery *delivery, pid_t tid, uint64_t time)
{
    for (struct table_entry *entry = delivery->entries;
         delivery->held_count && entry < delivery->entries + delivery->used; entry++)
        if (entry->held && (entry->held->tid == tid || entry->held->event.time < time))
            delivery_release(delivery, entry);
}

static void hold_back(struct delivery *delivery, struct table_entry *entry, struct hit_event *hit)
{
    if (entry->held && (hit->flags & HIT_CONTINUES)) {
        drop_counts_add(&hit->drops, &entry->held->drops);
        hit->drops.merged++;
        hit->flags |= entry->held->flags & (HIT_UNCERTAIN | HIT_NO_OLD);
        free(TAKE(entry->held));
        delivery->held_count--;
    }
    delivery_release(delivery, entry);
    entry->held = xmemdup(hit, hit->event.size);
    delivery->held_count++;
    /* This cannot wait, since the memory that the call's arguments point at may change. */
    if (hit->flags & HIT_UNTRAPPED)
        entry->effect = hit->flags & HIT_BY_ARGUMENT ? EFFECT_BY_ARGUMENT
                                                     : find_syscall_effect(entry->probe, hit);
    else if (entry->probe->target->arch->slots.traps_after)
        attribute_kernel_trap(entry->probe, entry->held);
    else if (!(hit->flags & HIT_READ))
        entry->held->flags |= HIT_WRITE;
}

/* Where slots trap before the access, the program also sends accesses that may have missed the
 * bytes. */
static void deliver_if_accessed(struct delivery *delivery, struct table_entry *entry,
                                struct hit_event *hit)
{
    struct probe *probe = entry->probe;
    if (probe_hides_kernel_access(probe, hit)) {
        drop(probe, hit, false);
        return;
    }

    const bool is_by_kernel = hit->flags & HIT_KERNEL;

    delivery_release(delivery, entry);
    delivery_release_all(delivery, hit->tid, 0);
    hit->flags &= ~HIT_UNTRAPPED;

    const bool is_access = is_by_kernel ? attribute_syscall(probe, hit)
                                        : attribute_trap(delivery->decoder, probe, hit);

    if (is_by_kernel && !is_access && !(probe->state->flags & PROBE_SHARED))
        probe_notice_unseen_change(probe);
    if (is_access && !(hit->flags & HIT_REJECTED))
        probe_deliver(probe, hit);
    else
        drop(probe, hit, is_access);
}

/* A traced process has stopped at its crash, and the client has heard of that already. */
static void deliver_crash(const struct target *target, struct hit_event *crash)
{
    if (!target->reports_crashes || target->tracee)
        return;
    crash->event.type = EVENT_CRASH;
    crash->event.watch = 0;
    crash->flags = (crash->flags & ~HIT_CRASH) | HIT_EXACT;
    mappings_send_for(target->mappings, crash);
    target_emit(target, &crash->event);
}

/* PROBE_REMAPPED stays set if the process has ended, and its mappings can no longer be read. */
static void check_new_mapping(struct probe *probe, struct hit_event *hit)
{
    if (probe->state->flags & PROBE_REMAPPED)
        probe_check_other_writers(probe);
    if (probe->state->flags & (PROBE_SHARED | PROBE_REMAPPED))
        hit->flags |= HIT_UNCERTAIN;
}

/* The module has decoded the instruction or the system call, and has applied the filters. */
static void deliver_from_module(struct delivery *delivery, struct table_entry *entry,
                                struct hit_event *hit)
{
    if (hit->flags & HIT_UNTRAPPED) {
        hold_back(delivery, entry, hit);
        return;
    }
    delivery_release(delivery, entry);
    delivery_release_all(delivery, hit->tid, 0);
    if (probe_hides_kernel_access(entry->probe, hit))
        drop(entry->probe, hit, false);
    else
        probe_deliver(entry->probe, hit);
}

void delivery_take(struct delivery *delivery, struct table_entry *entry, struct hit_event *hit)
{
    if (hit->flags & HIT_THREADED)
        entry->probe->last_threaded_hit = hit->event.time;
    if (hit->flags & HIT_REMAPPED)
        check_new_mapping(entry->probe, hit);
    if (!(hit->flags & HIT_CRASH) && probe_may_overlap_request(entry->probe, hit))
        hit->flags |= HIT_UNCERTAIN;
    hit->flags &= ~HIT_REMAPPED;
    if (hit->flags & HIT_CRASH) {
        delivery_release_all(delivery, 0, UINT64_MAX);
        deliver_crash(entry->probe->target, hit);
    } else if (delivery->is_of_module) {
        deliver_from_module(delivery, entry, hit);
    } else if (entry->probe->state->size && !entry->probe->target->arch->slots.traps_after &&
               (hit->flags & (HIT_KERNEL | HIT_UNTRAPPED)) != HIT_KERNEL) {
        deliver_if_accessed(delivery, entry, hit);
    } else if (hit->flags & HIT_KERNEL) {
        hold_back(delivery, entry, hit);
    } else {
        delivery_release(delivery, entry);
        delivery_release_all(delivery, hit->tid, 0);
        probe_deliver(entry->probe, hit);
    }
}
