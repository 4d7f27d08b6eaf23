/* Reads the BPF program's records from its ring buffer, and turns them into hits. */
#include "daemon/engine/bpf/reader.h"

#include <bpf/libbpf.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "arch/arm64/exclusive.h"
#include "base/clock.h"
#include "daemon/engine/bpf/attribute_trap.h"
#include "daemon/engine/bpf/renewal_timer.h"
#include "daemon/engine/mappings.h"
#include "daemon/engine/unmapped.h"

#define POLL_INTERVAL MILLISECOND
/* How long a record is held back. The BPF program takes a trap for part of the same kernel copy for
 * only half as long. */
#define HOLD_TIME (20 * MILLISECOND)

enum { QUIET_POLLS = 25, READER_NICENESS = -15 };

struct entry {
    struct probe *probe;
    /* A record that is held back: the latest trap of a copy by the kernel, which a later trap
     * replaces; or a change that was found after a system call, which a late trap may yet
     * explain. */
    struct hit_event *held;
    enum syscall_effect effect;    /* what that call can have done to the bytes */
    struct renewal_timer *renewal; /* NULL until the process has forked */
};

struct bpf_reader {
    struct bpf_table *table;
    struct ring_buffer *ring;
    uint8_t *positions; /* the ring's consumer position, and a page later the producers' */
    struct source *wake, *poll;
    struct decoder *decoder;
    struct entry entries[BPF_PROBES_MAX];
    uint32_t used, held_count;
    uint64_t batch_start, taken;
    unsigned quiet_polls;
};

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
static bool is_hidden(struct probe *probe, const struct hit_event *hit)
{
    if (probe->is_user_only && (hit->flags & HIT_UNTRAPPED) &&
        (uint32_t)probe->state->races != hit->races)
        return true;
    return probe_hides_kernel_access(probe, hit);
}

static void release_held(struct bpf_reader *reader, struct entry *entry)
{
    AUTO_FREE struct hit_event *hit = TAKE(entry->held);

    if (!hit)
        return;
    reader->held_count--;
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

/* Releases the held records of thread `tid`, and those older than `time`. */
static void release_all_held(struct bpf_reader *reader, pid_t tid, uint64_t time)
{
    for (struct entry *entry = reader->entries;
         reader->held_count && entry < reader->entries + reader->used; entry++)
        if (entry->held && (entry->held->tid == tid || entry->held->event.time < time))
            release_held(reader, entry);
}

static void hold_back(struct bpf_reader *reader, struct entry *entry, struct hit_event *hit)
{
    if (entry->held && (hit->flags & HIT_CONTINUES)) {
        drop_counts_add(&hit->drops, &entry->held->drops);
        hit->drops.merged++;
        hit->flags |= entry->held->flags & (HIT_UNCERTAIN | HIT_NO_OLD);
        free(TAKE(entry->held));
        reader->held_count--;
    }
    release_held(reader, entry);
    entry->held = xmemdup(hit, hit->event.size);
    reader->held_count++;
    /* This cannot wait, since the memory that the call's arguments point at may change. */
    if (hit->flags & HIT_UNTRAPPED)
        entry->effect = hit->flags & HIT_BY_ARGUMENT ? EFFECT_BY_ARGUMENT
                                                     : find_syscall_effect(entry->probe, hit);
    else if (entry->probe->target->arch->slots.traps_after)
        attribute_kernel_trap(entry->probe, entry->held);
    else if (!(hit->flags & HIT_READ))
        entry->held->flags |= HIT_WRITE;
}

static void notice_missed_write(const struct probe *probe)
{
    probe_notice(probe, "the bytes were changed in a way that no slot sees, such as by another "
                        "process, by DMA, or by giving their page back to the kernel");
}

/* Where slots trap before the access, the program also sends accesses that may have missed the
 * bytes. */
static void deliver_if_accessed(struct bpf_reader *reader, struct entry *entry,
                                struct hit_event *hit)
{
    struct probe *probe = entry->probe;
    if (probe_hides_kernel_access(probe, hit)) {
        drop(probe, hit, false);
        return;
    }

    const bool is_by_kernel = hit->flags & HIT_KERNEL;

    release_held(reader, entry);
    release_all_held(reader, hit->tid, 0);
    hit->flags &= ~HIT_UNTRAPPED;

    const bool is_access =
        is_by_kernel ? attribute_syscall(probe, hit) : attribute_trap(reader->decoder, probe, hit);

    if (is_by_kernel && !is_access && !(probe->state->flags & PROBE_SHARED))
        notice_missed_write(probe);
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
        probe_check_sharing(probe);
    if (probe->state->flags & (PROBE_SHARED | PROBE_REMAPPED))
        hit->flags |= HIT_UNCERTAIN;
    hit->flags &= ~HIT_REMAPPED;
}

static int on_record(void *context, void *record, UNUSED size_t room)
{
    struct bpf_reader *reader = context;
    struct entry *entry = &reader->entries[((struct hit_event *)record)->probe % BPF_PROBES_MAX];

    if (!entry->probe)
        return 0;
    /* The ring is mapped read-only. */
    struct hit_event *hit =
        memcpy(entry->probe->target->host->scratch, record, ((struct event *)record)->size);
    reader->taken++;
    if (hit->flags & HIT_THREADED)
        entry->probe->last_threaded_hit = hit->event.time;
    if (hit->flags & HIT_REMAPPED)
        check_new_mapping(entry->probe, hit);
    if (hit->flags & HIT_CRASH) {
        release_all_held(reader, 0, UINT64_MAX);
        deliver_crash(entry->probe->target, hit);
    } else if (entry->probe->state->size && !entry->probe->target->arch->slots.traps_after &&
               (hit->flags & (HIT_KERNEL | HIT_UNTRAPPED)) != HIT_KERNEL) {
        deliver_if_accessed(reader, entry, hit);
    } else if (hit->flags & HIT_KERNEL) {
        hold_back(reader, entry, hit);
    } else {
        release_held(reader, entry);
        release_all_held(reader, hit->tid, 0);
        probe_deliver(entry->probe, hit);
    }
    /* Ends the batch, so that a busy target cannot keep us here for ever. The records of different
     * threads may be slightly out of order. */
    return hit->event.time > reader->batch_start + MILLISECOND ? -1 : 0;
}

static bool consume(struct bpf_reader *reader)
{
    reader->batch_start = clock_now();
    reader->taken = 0;
    ring_buffer__consume(reader->ring);
    release_all_held(reader, 0, reader->batch_start - HOLD_TIME);
    return reader->taken || reader->held_count;
}

static uint64_t ring_position(const struct bpf_reader *reader, int page)
{
    return __atomic_load_n((const uint64_t *)(reader->positions + page * getpagesize()),
                           __ATOMIC_ACQUIRE);
}

/* Reads every record that exists now. A finished one can lie behind one that another CPU is still
 * writing, so this may have to wait. */
static void catch_up(struct bpf_reader *reader)
{
    const uint64_t end = ring_position(reader, 1);

    for (consume(reader); ring_position(reader, 0) < end; consume(reader))
        sched_yield();
}

/* The kernel has switched the slot off already, or will at each CPU's next trap. */
static void end_blocked_watch(struct probe *probe, uint32_t alarms)
{
    const struct engine_host *host = probe->target->host;

    if (probe->end_reason)
        return;
    add_count(&probe->state->drops.lost, 1);
    probe_abort(probe, alarms & ALARM_32_BIT
                           ? "a 32-bit program has used the address, and its atomic sequences "
                             "could not get past the slot"
                           : "an atomic sequence could not get past the slot, so that was switched "
                             "off. The module " ARM64_EXCLUSIVE_MODULE " lets most sequences "
                             "through, and a watch on one process lets all through");
    host->callbacks->wake(host->context);
}

static void handle_alarms(struct bpf_reader *reader, uint32_t index)
{
    struct entry *entry = &reader->entries[index];
    struct probe *probe = entry->probe;
    struct bpf_probe *shared = &reader->table->probes[index];
    const uint32_t alarms =
        __atomic_fetch_and(&shared->alarms, ALARM_REFUSED | ALARM_EXCLUSIVE, __ATOMIC_SEQ_CST);

    if (alarms & ALARM_REFUSED)
        target_forbid(probe->target);
    if ((alarms & ALARM_EXCLUSIVE) && probe->target->pid == WHOLE_MACHINE)
        end_blocked_watch(probe, alarms);
    else if (alarms & ALARM_EXCLUSIVE)
        probe_move(probe, "atomic sequences cannot get past a slot of the bpf engine");
    if (alarms & ALARM_MISSED_WRITE)
        notice_missed_write(probe);
    if (alarms & ALARM_FORKED) {
        entry->renewal = entry->renewal ?: renewal_timer_new(probe, index);
        renewal_timer_start(entry->renewal);
    }
    if (alarms & ALARM_REMAPPED)
        probe_check_sharing(probe);
    if (alarms & ALARM_STEP_CANCELLED) {
        add_count(&probe->state->drops.lost, 1);
        probe_notice(probe, "another tracer resumed a thread in the middle of an access, and Linux "
                            "then leaves that thread's slots off: its later accesses are neither "
                            "seen nor counted");
    }
}

static void handle_all_alarms(struct bpf_reader *reader)
{
    for (uint32_t i = 0; i < reader->used; i++)
        if (reader->entries[i].probe && reader->table->probes[i].alarms)
            handle_alarms(reader, i);
}

void bpf_reader_drain(struct bpf_reader *reader, pid_t returned)
{
    catch_up(reader);
    handle_all_alarms(reader);
    release_all_held(reader, returned, 0);
}

void bpf_reader_release_before(struct bpf_reader *reader, const struct probe *probe,
                               uint64_t position)
{
    for (struct entry *entry = reader->entries;
         reader->held_count && entry < reader->entries + reader->used; entry++)
        if (entry->probe == probe && entry->held && entry->held->position < position)
            release_held(reader, entry);
}

/* Waking us costs the target as much as its trap, so we poll for as long as hits keep coming. */
static void on_poll(void *context)
{
    struct bpf_reader *reader = context;

    if (reader->quiet_polls == QUIET_POLLS)
        __atomic_store_n(&reader->table->reader_sleeps, true, __ATOMIC_SEQ_CST);
    reader->quiet_polls = consume(reader) ? 0 : reader->quiet_polls + 1;
    if (reader->quiet_polls <= QUIET_POLLS) {
        source_start(reader->poll, POLL_INTERVAL);
        return;
    }
    for (const struct entry *entry = reader->entries; entry < reader->entries + reader->used;
         entry++)
        if (entry->probe)
            probe_report_losses(entry->probe);
}

static void on_wake(void *context)
{
    struct bpf_reader *reader = context;

    handle_all_alarms(reader);
    reader->quiet_polls = 0;
    on_poll(reader);
}

DEFINE_CLEANUP(struct bpf_reader *, bpf_reader_free)

static struct error *load(struct engine_host *host)
{
    AUTO(fd_list_close) struct fd_list maps = {0};
    AUTO(bpf_reader_free) struct bpf_reader *reader = NEW(struct bpf_reader);
    uint64_t ring_size;

    TRY(broker_call(host->broker, &(struct broker_request){.operation = BROKER_LOAD}, NULL,
                    &ring_size, &maps));
    void *table =
        mmap(NULL, sizeof *reader->table, PROT_READ | PROT_WRITE, MAP_SHARED, maps.fds[0], 0);
    if (table == MAP_FAILED)
        return error_errno("cannot map the BPF table");
    reader->table = table;
    reader->table->reader_sleeps = true;
    reader->table->nearly_full_at = ring_size / 8 * 7;
    reader->table->own_pids[0] = getpid();
    reader->table->own_pids[1] = host->client;
    reader->ring = ring_buffer__new(maps.fds[1], on_record, reader, NULL);
    void *positions = mmap(NULL, 2 * getpagesize(), PROT_READ, MAP_SHARED, maps.fds[1], 0);
    if (!reader->ring || positions == MAP_FAILED)
        return error_errno("cannot map the BPF ring");
    reader->positions = positions;
    reader->wake = source_woken(host->loop, TAKE_FD(maps.fds[1]), on_wake, reader);
    reader->decoder = decoder_new(arch_host());
    reader->poll = source_timer(host->loop, on_poll, reader);
    /* On a busy machine the ring fills up within a few time slices. This succeeds only for root. */
    setpriority(PRIO_PROCESS, 0, READER_NICENESS);
    host->bpf = TAKE(reader);
    return NULL;
}

struct error *bpf_reader_open(struct engine_host *host)
{
    if (!host->bpf && !host->bpf_refusal)
        host->bpf_refusal = load(host);
    return host->bpf ? NULL : error_new(host->bpf_refusal->code, "%s", host->bpf_refusal->message);
}

void bpf_reader_free(struct bpf_reader *reader)
{
    if (!reader)
        return;
    ring_buffer__free(reader->ring);
    source_free(reader->wake);
    source_free(reader->poll);
    decoder_free(reader->decoder);
    if (reader->positions)
        munmap(reader->positions, 2 * getpagesize());
    if (reader->table)
        munmap(reader->table, sizeof *reader->table);
    free(reader);
}

struct error *bpf_reader_add(struct bpf_reader *reader, struct probe *probe, uint32_t *index)
{
    const uint64_t length = probe->condition ? probe->condition->length : 0;

    if (length > CONDITION_KERNEL_LENGTH)
        return error_new(ERROR_UNSUPPORTED, "BPF takes conditions of at most %d instructions",
                         CONDITION_KERNEL_LENGTH);
    for (*index = 0; *index < BPF_PROBES_MAX && reader->entries[*index].probe;)
        ++*index;
    if (*index == BPF_PROBES_MAX)
        return error_new(ERROR_UNSUPPORTED, "BPF serves at most %d watches", BPF_PROBES_MAX);
    reader->used = MAX(reader->used, *index + 1);
    reader->entries[*index].probe = probe;

    struct bpf_probe *shared = &reader->table->probes[*index];
    *shared = (struct bpf_probe){
        .state = probe->own_state, .tid = probe->tid, .condition.length = length};
    for (uint64_t i = 0; i < length; i++)
        shared->condition.code[i] = probe->condition->code[i];
    probe->state = &shared->state;
    return NULL;
}

void bpf_reader_remove(struct bpf_reader *reader, uint32_t index, uint64_t traps)
{
    struct entry *entry = &reader->entries[index];
    struct bpf_probe *shared = &reader->table->probes[index];
    struct probe *probe = entry->probe;

    catch_up(reader);
    release_held(reader, entry);
    shared->alarms &= ~ALARM_EXCLUSIVE;
    handle_alarms(reader, index);
    renewal_timer_free(TAKE(entry->renewal));
    probe->own_state = shared->state;
    probe->own_state.flags &= ~PROBE_LIVE;
    probe->state = &probe->own_state;
    probe->state->drops.lost += traps - MIN(traps, shared->runs + shared->skips);
    entry->probe = NULL;
}
