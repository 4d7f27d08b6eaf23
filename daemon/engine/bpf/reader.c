/* Reads records from the ring buffer of the BPF program or the RISC-V module, and keeps the table
 * of probes that it shares with them. */
#include "daemon/engine/bpf/reader.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "daemon/engine/bpf/alarms.h"
#include "daemon/engine/bpf/delivery.h"

#define POLL_INTERVAL MILLISECOND
/* How long a record is held back. The BPF program takes a trap for part of the same kernel copy for
 * only half as long. */
#define HOLD_TIME (20 * MILLISECOND)

enum { QUIET_POLLS = 25, VALUE_TRIES = 100 };

struct bpf_reader {
    struct bpf_table *table;
    uint64_t *consumer;      /* our position in the ring */
    const uint8_t *producer; /* the page with the writers' position, which the ring follows */
    size_t ring_size, mapped_size;
    struct source *wake, *poll;
    struct delivery delivery;
    uint64_t batch_start, taken;
    unsigned quiet_polls;
};

/* Returns whether the batch goes on. */
static bool take_record(struct bpf_reader *reader, const struct hit_event *record)
{
    struct table_entry *entry = &reader->delivery.entries[record->probe % BPF_PROBES_MAX];

    if (!entry->probe)
        return true;
    /* The ring is mapped read-only. */
    struct hit_event *hit = memcpy(entry->probe->target->host->scratch, record, record->event.size);
    reader->taken++;
    delivery_take(&reader->delivery, entry, hit);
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
    delivery_release_all(&reader->delivery, 0, reader->batch_start - HOLD_TIME);
    return reader->taken || reader->delivery.held_count;
}

/* Reads every record that exists now. A finished one can lie behind one that another CPU is still
 * writing, so this may have to wait. */
static void catch_up(struct bpf_reader *reader)
{
    const uint64_t end = ring_end(reader);

    for (consume(reader); *reader->consumer < end; consume(reader))
        sched_yield();
}

static void handle_all_alarms(struct bpf_reader *reader)
{
    struct table_entry *entries = reader->delivery.entries;

    for (uint32_t i = 0; i < reader->delivery.used; i++)
        if (entries[i].probe && reader->table->probes[i].alarms)
            probe_handle_alarms(entries[i].probe, i, &entries[i].renewal);
}

void bpf_reader_drain(struct bpf_reader *reader, pid_t returned)
{
    catch_up(reader);
    handle_all_alarms(reader);
    delivery_release_all(&reader->delivery, returned, 0);
}

void bpf_reader_release_before(struct bpf_reader *reader, const struct probe *probe,
                               uint64_t position)
{
    for (struct table_entry *entry = reader->delivery.entries;
         reader->delivery.held_count && entry < reader->delivery.entries + reader->delivery.used;
         entry++)
        if (entry->probe == probe && entry->held && entry->held->position < position)
            delivery_release(&reader->delivery, entry);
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
    for (const struct table_entry *entry = reader->delivery.entries;
         entry < reader->delivery.entries + reader->delivery.used; entry++)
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

    reader->delivery.is_of_module = memory->is_of_module;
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
    reader->delivery.decoder = decoder_new(arch_host());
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
    decoder_free(reader->delivery.decoder);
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
    for (*index = 0; *index < BPF_PROBES_MAX && reader->delivery.entries[*index].probe;)
        ++*index;
    if (*index == BPF_PROBES_MAX)
        return error_new(ERROR_UNSUPPORTED, "it serves at most %d watches", BPF_PROBES_MAX);
    reader->delivery.used = MAX(reader->delivery.used, *index + 1);
    reader->delivery.entries[*index].probe = probe;

    struct bpf_probe *shared = &reader->table->probes[*index];
    *shared = (struct bpf_probe){
        .state = probe->own_state, .tid = probe->tid, .condition.length = length};
    for (uint64_t i = 0; i < length; i++)
        shared->condition.code[i] = probe->condition->code[i];
    probe->state = &shared->state;
    return NULL;
}

/* Traps keep the old value right from the moment that a thread is armed, but a thread that was not
 * armed yet may have changed the bytes since. The change may also be a write whose trap is still to
 * come, which takes any time at all if a hypervisor pauses the writer's CPU. */
void bpf_reader_start(struct probe *probe)
{
    const struct bpf_probe *shared = (const struct bpf_probe *)probe->state;
    int tries = VALUE_TRIES;

    while (probe_has_changed(probe) && --tries) {
        const uint64_t runs = __atomic_load_n(&shared->runs, __ATOMIC_SEQ_CST);

        usleep(50);
        if (runs != __atomic_load_n(&shared->runs, __ATOMIC_SEQ_CST))
            continue;
        probe_remember(probe);
        if (probe_remembers_old_value(probe))
            probe->state->overtaken_trap =
                __atomic_load_n(&probe->state->traps, __ATOMIC_SEQ_CST) + 1;
    }
    if (!tries)
        probe->state->pending_flags |= HIT_UNCERTAIN;
    __atomic_fetch_or(&probe->state->flags, PROBE_LIVE, __ATOMIC_SEQ_CST);
}

void bpf_reader_remove(struct bpf_reader *reader, uint32_t index, uint64_t traps)
{
    struct table_entry *entry = &reader->delivery.entries[index];
    struct bpf_probe *shared = &reader->table->probes[index];
    struct probe *probe = entry->probe;

    catch_up(reader);
    delivery_release(&reader->delivery, entry);
    shared->alarms &= ~ALARM_EXCLUSIVE;
    probe_handle_alarms(probe, index, &entry->renewal);
    renewal_timer_free(TAKE(entry->renewal));
    probe->own_state = shared->state;
    probe->own_state.flags &= ~PROBE_LIVE;
    probe->state = &probe->own_state;
    probe->state->drops.lost += traps - MIN(traps, shared->runs + shared->skips);
    entry->probe = NULL;
}
