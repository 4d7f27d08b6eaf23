/* Reads records from the ring buffer of the BPF program or the RISC-V module, and turns them into
 * hits. */
#include "daemon/engine/bpf/reader.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "arch/arm64/exclusive.h"
#include "base/clock.h"
#include "daemon/engine/bpf/attribute_trap.h"
#include "daemon/engine/bpf/open_files.h"
#include "daemon/engine/bpf/renewal_timer.h"
#include "daemon/engine/mappings.h"
#include "daemon/engine/missed_writes.h"
#include "daemon/engine/unmapped.h"

#define POLL_INTERVAL MILLISECOND
/* How long a record is held back. The BPF program takes a trap for part of the same kernel copy for
 * only half as long. */
#define HOLD_TIME (20 * MILLISECOND)

enum { QUIET_POLLS = 25, VALUE_TRIES = 100 };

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
    uint64_t *consumer;      /* our position in the ring */
    const uint8_t *producer; /* the page with the writers' position, which the ring follows */
    size_t ring_size, mapped_size;
    bool is_of_module;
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
static bool is_hidden(struct probe *probe, struct hit_event *hit)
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

static void check_other_writers(struct probe *probe)
{
    probe_examine_open_files(probe);
    probe_check_sharing(probe);
}

/* PROBE_REMAPPED stays set if the process has ended, and its mappings can no longer be read. */
static void check_new_mapping(struct probe *probe, struct hit_event *hit)
{
    if (probe->state->flags & PROBE_REMAPPED)
        check_other_writers(probe);
    if (probe->state->flags & (PROBE_SHARED | PROBE_REMAPPED))
        hit->flags |= HIT_UNCERTAIN;
}

/* The module has decoded the instruction or the system call, and has applied the filters. */
static void deliver_from_module(struct bpf_reader *reader, struct entry *entry,
                                struct hit_event *hit)
{
    if (hit->flags & HIT_UNTRAPPED) {
        hold_back(reader, entry, hit);
        return;
    }
    release_held(reader, entry);
    release_all_held(reader, hit->tid, 0);
    if (probe_hides_kernel_access(entry->probe, hit))
        drop(entry->probe, hit, false);
    else
        probe_deliver(entry->probe, hit);
}

/* Returns whether the batch goes on. */
static bool take_record(struct bpf_reader *reader, const struct hit_event *record)
{
    struct entry *entry = &reader->entries[record->probe % BPF_PROBES_MAX];

    if (!entry->probe)
        return true;
    /* The ring is mapped read-only. */
    struct hit_event *hit = memcpy(entry->probe->target->host->scratch, record, record->event.size);
    reader->taken++;
    if (hit->flags & HIT_THREADED)
        entry->probe->last_threaded_hit = hit->event.time;
    if (hit->flags & HIT_REMAPPED)
        check_new_mapping(entry->probe, hit);
    if (!(hit->flags & HIT_CRASH) && probe_may_overlap_request(entry->probe, hit))
        hit->flags |= HIT_UNCERTAIN;
    hit->flags &= ~HIT_REMAPPED;
    if (hit->flags & HIT_CRASH) {
        release_all_held(reader, 0, UINT64_MAX);
        deliver_crash(entry->probe->target, hit);
    } else if (reader->is_of_module) {
        deliver_from_module(reader, entry, hit);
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
    return hit->event.time <= reader->batch_start + MILLISECOND;
}

static uint64_t ring_end(const struct bpf_reader *reader)
{
    return __atomic_load_n((const uint64_t *)reader->producer, __ATOMIC_ACQUIRE);
}

/* libbpf's reader takes only a BPF map. See Documentation/bpf/ringbuf.rst for the layout. */
static void read_ring(struct bpf_reader *reader)
{
    const uint8_t *ring = reader->producer + getpagesize();

    for (bool goes_on = true; goes_on && *reader->consumer < ring_end(reader);) {
        const uint8_t *next = ring + (*reader->consumer & (reader->ring_size - 1));
        const uint32_t header = __atomic_load_n((const uint32_t *)next, __ATOMIC_ACQUIRE);
        const uint64_t after = *reader->consumer + BPF_RINGBUF_HDR_SZ +
                               event_padded(header & ~BPF_RINGBUF_DISCARD_BIT);

        if (header & BPF_RINGBUF_BUSY_BIT)
            return;
        goes_on = (header & BPF_RINGBUF_DISCARD_BIT) ||
                  take_record(reader, (const struct hit_event *)(next + BPF_RINGBUF_HDR_SZ));
        __atomic_store_n(reader->consumer, after, __ATOMIC_RELEASE);
    }
}

static bool consume(struct bpf_reader *reader)
{
    reader->batch_start = clock_now();
    reader->taken = 0;
    read_ring(reader);
    release_all_held(reader, 0, reader->batch_start - HOLD_TIME);
    return reader->taken || reader->held_count;
}

/* Reads every record that exists now. A finished one can lie behind one that another CPU is still
 * writing, so this may have to wait. */
static void catch_up(struct bpf_reader *reader)
{
    const uint64_t end = ring_end(reader);

    for (consume(reader); *reader->consumer < end; consume(reader))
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
        probe_move(probe, probe->engine_id == BY_BPF
                              ? "atomic sequences cannot get past a slot of the bpf engine"
                              : "an atomic sequence is too unusual for the Sdtrig module to run");
    if (alarms & ALARM_CANNOT_PASS)
        probe_abort(probe, "an instruction or an atomic sequence has reached it that the Sdtrig "
                           "module cannot run, and that could never get past the trigger");
    if (alarms & ALARM_IN_TRAP_PATH)
        probe_abort(probe, "the kernel keeps a thread's state in these bytes, where a trap could "
                           "crash the machine");
    if (probe->end_reason)
        probe->target->host->callbacks->wake(probe->target->host->context);
    if (alarms & ALARM_MISSED_WRITE)
        notice_missed_write(probe);
    if (alarms & ALARM_FORKED) {
        entry->renewal = entry->renewal ?: renewal_timer_new(probe, index);
        renewal_timer_start(entry->renewal);
    }
    if (alarms & ALARM_REMAPPED)
        check_other_writers(probe);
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

static void *map(int fd, uint64_t offset, size_t size, int protection)
{
    void *start = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);

    return start == MAP_FAILED ? NULL : start;
}

struct error *bpf_reader_new(struct engine_host *host, const struct reader_memory *memory,
                             struct bpf_reader **result)
{
    AUTO(bpf_reader_free) struct bpf_reader *reader = NEW(struct bpf_reader);
    const size_t page = getpagesize();

    reader->is_of_module = memory->is_of_module;
    reader->ring_size = memory->ring_size;
    /* BPF's ring is mapped twice in a row, since its records can wrap around. */
    reader->mapped_size = page + (memory->is_of_module ? 1 : 2) * memory->ring_size;
    reader->table =
        map(memory->table, memory->table_offset, sizeof *reader->table, PROT_READ | PROT_WRITE);
    reader->consumer = map(memory->ring, 0, page, PROT_READ | PROT_WRITE);
    reader->producer = map(memory->ring, page, reader->mapped_size, PROT_READ);
    AUTO_CLOSE int wakes = fcntl(memory->ring, F_DUPFD_CLOEXEC, 0);
    if (!reader->table || !reader->consumer || !reader->producer || wakes < 0)
        return error_errno("cannot map the table of watches and the ring of their hits");
    reader->table->reader_sleeps = true;
    reader->table->nearly_full_at = memory->ring_size / 8 * 7;
    reader->table->own_pids[0] = getpid();
    reader->table->own_pids[1] = host->client;
    reader->wake = source_woken(host->loop, TAKE_FD(wakes), on_wake, reader);
    reader->decoder = decoder_new(arch_host());
    reader->poll = source_timer(host->loop, on_poll, reader);
    setpriority(PRIO_PROCESS, 0, READER_NICENESS); /* this succeeds only for root */
    *result = TAKE(reader);
    return NULL;
}

static struct error *load(struct engine_host *host)
{
    AUTO(fd_list_close) struct fd_list maps = {0};
    uint64_t ring_size;

    TRY(broker_call(host->broker, &(struct broker_request){.operation = BROKER_LOAD}, NULL,
                    &ring_size, &maps));
    return bpf_reader_new(
        host,
        &(struct reader_memory){.table = maps.fds[0], .ring = maps.fds[1], .ring_size = ring_size},
        &host->bpf);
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
    source_free(reader->wake);
    source_free(reader->poll);
    decoder_free(reader->decoder);
    if (reader->consumer)
        munmap(reader->consumer, getpagesize());
    if (reader->producer)
        munmap((void *)reader->producer, reader->mapped_size);
    if (reader->table)
        munmap(reader->table, sizeof *reader->table);
    free(reader);
}

struct error *bpf_reader_add(struct bpf_reader *reader, struct probe *probe, uint32_t *index)
{
    const uint64_t length = probe->condition ? probe->condition->length : 0;

    if (length > CONDITION_KERNEL_LENGTH)
        return error_new(ERROR_UNSUPPORTED, "it takes conditions of at most %d instructions",
                         CONDITION_KERNEL_LENGTH);
    for (*index = 0; *index < BPF_PROBES_MAX && reader->entries[*index].probe;)
        ++*index;
    if (*index == BPF_PROBES_MAX)
        return error_new(ERROR_UNSUPPORTED, "it serves at most %d watches", BPF_PROBES_MAX);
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

/* Traps keep the old value right from the moment that a thread is armed, but a thread that was not
 * armed yet may have changed the bytes since. */
void bpf_reader_start(struct probe *probe)
{
    const struct bpf_probe *shared = (const struct bpf_probe *)probe->state;
    int tries = VALUE_TRIES;

    while (probe_has_changed(probe) && --tries) {
        const uint64_t runs = __atomic_load_n(&shared->runs, __ATOMIC_SEQ_CST);

        usleep(50);
        if (runs == __atomic_load_n(&shared->runs, __ATOMIC_SEQ_CST))
            probe_remember(probe);
    }
    if (!tries)
        probe->state->pending_flags |= HIT_UNCERTAIN;
    __atomic_fetch_or(&probe->state->flags, PROBE_LIVE, __ATOMIC_SEQ_CST);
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
