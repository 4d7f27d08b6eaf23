/* Reads the records of patched stores, and turns them into the usual hits. */
#include "daemon/engine/inline/ring.h"

#include "arch/x86/inline/condition.h"
#include "arch/x86/x86.h"
#include "base/clock.h"
#include "base/hash.h"
#include "daemon/engine/bpf/reader.h"
#include "daemon/engine/inline.h"
#include "daemon/engine/inline/folds.h"
#include "daemon/engine/inline/stack_keys.h"

/* How long a record waits for the trap of the gap before it. */
#define GAP_PATIENCE (20 * MILLISECOND)
#define FOLD_INTERVAL (50 * MILLISECOND)
#define NAME_LIFETIME (2 * MILLISECOND)

enum {
    BATCH_HITS = 1024,
    LAGGING_BATCH_HITS = 256, /* in a millisecond: about as many as would trap */
    LAG_MAX = 4 << 20,
    TAIL_STEP = 256 << 10,
    CACHED_CODES = 64,
    USER_CODE_SEGMENT = 0x33,
    USER_STACK_SEGMENT = 0x2b,
    CPU_BITS = 12,
};

struct known_thread {
    pid_t tid, client_tid;
    char name[THREAD_NAME_SIZE];
    uint64_t named_at;
    UT_hash_handle hh;
};

struct watch_progress {
    uint64_t position;  /* of the last store that is accounted for */
    int64_t passed_gap; /* records after a gap up to this one need not wait */
    uint64_t next_passed_gap;
    uint64_t left; /* how many of its records the batch still has */
};

struct time_pair {
    uint64_t clock, time;
};

struct cached_code {
    uint64_t pc;
    uint32_t flags;
    uint8_t code[CODE_BEFORE + CODE_AFTER];
};

struct ring_reader {
    const struct region *region;
    struct target *target;
    const struct inline_shared *shared;
    uint64_t tail;
    bool is_damaged, is_delivering;
    struct watch_progress watches[INLINE_WATCHES_MAX];
    struct lane *lanes[INLINE_LANES];
    struct known_thread *threads, *latest_thread;
    struct time_pair first, now;
    double tick; /* in ns */
    uint64_t last_time, order, sent, flushed_at;
    struct stack_keys *keys; /* NULL unless some watch folds */
    struct folds folds;
    struct cached_code codes[CACHED_CODES];
    struct hit_event *hit; /* the host's scratch may hold the hit that has trapped */
};

static struct time_pair read_clocks(void)
{
#ifdef __x86_64__
    /* The better of two readings, since we may be preempted between the clocks. */
    struct time_pair best = {0};
    uint64_t best_span = UINT64_MAX;

    for (int i = 0; i < 2; i++) {
        const uint64_t before = __builtin_ia32_rdtsc(), time = clock_now();
        const uint64_t span = __builtin_ia32_rdtsc() - before;

        if (span < best_span)
            best = (struct time_pair){before + (best_span = span) / 2, time};
    }
    return best;
#else
    return (struct time_pair){clock_now(), clock_now()};
#endif
}

struct ring_reader *ring_reader_new(const struct region *region)
{
    struct ring_reader *reader = NEW(struct ring_reader);

    reader->region = region;
    reader->target = region->target;
    reader->shared = &region->file->shared;
    reader->first = reader->now = read_clocks();
    reader->hit = xcalloc(1, sizeof *reader->hit + sizeof(struct inline_lane));
    folds_init(&reader->folds);
    for (uint64_t i = 0; i < region->config.watch_count; i++)
        if (region->probes[i]->folds && !reader->keys)
            reader->keys = stack_keys_new(region->target);
    return reader;
}

void ring_reader_free(struct ring_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < INLINE_LANES; i++)
        free(reader->lanes[i]);
    HASH_FREE(reader->threads, free);
    stack_keys_free(reader->keys);
    folds_done(&reader->folds);
    free(reader->hit);
    free(reader);
}

static const volatile uint64_t *record_at(const struct ring_reader *reader, uint64_t offset)
{
    return (const volatile uint64_t *)&reader->shared->ring[offset % INLINE_RING_SIZE];
}

static struct known_thread *find_thread(struct ring_reader *reader, pid_t tid)
{
    if (!reader->latest_thread || reader->latest_thread->tid != tid)
        HASH_FIND_INT(reader->threads, &tid, reader->latest_thread);
    return reader->latest_thread;
}

static void name_thread(const struct ring_reader *reader, struct known_thread *thread)
{
    AUTO_FREE char *path = xasprintf("task/%d/comm", thread->tid);
    size_t size = 0;
    AUTO_FREE char *name = proc_read(reader->target->dir, path, &size);

    thread->named_at = clock_now();
    if (name && size)
        memcpy(memset(thread->name, 0, sizeof thread->name), name,
               MIN(size, sizeof thread->name) - 1);
}

void ring_reader_add_thread(struct ring_reader *reader, pid_t tid)
{
    if (find_thread(reader, tid))
        return;

    const struct engine_host *host = reader->target->host;
    struct known_thread *thread = NEW(struct known_thread);
    thread->tid = tid;
    thread->client_tid = host->pid_depth ? host_client_number(host, tid) : 0;
    name_thread(reader, thread);
    thread->named_at = 0;
    HASH_ADD_INT(reader->threads, tid, thread);
}

void ring_reader_name_thread(struct ring_reader *reader, pid_t tid)
{
    if (find_thread(reader, tid))
        name_thread(reader, reader->latest_thread);
}

void ring_reader_remove_thread(struct ring_reader *reader, pid_t tid)
{
    struct known_thread *thread = find_thread(reader, tid);

    /* If it was killed in the middle of a store, its last record is still to be published. */
    if (!thread ||
        (reader->shared->next_head != reader->shared->head &&
         ((const volatile struct inline_record *)record_at(reader, reader->tail))->tid == tid))
        return;
    HASH_DEL(reader->threads, thread);
    free(TAKE(reader->latest_thread));
}

bool ring_reader_is_delivering(const struct ring_reader *reader)
{
    return reader->is_delivering;
}

bool ring_reader_is_damaged(const struct ring_reader *reader)
{
    return reader->is_damaged;
}

void hit_read_code(const struct target *target, struct hit_event *hit)
{
    const struct memory memory = target_memory(target);

    hit->flags &= ~(HIT_CODE_BEFORE | HIT_CODE_AFTER);
    if (!memory_read(&memory, hit->pc - CODE_BEFORE, hit->code, sizeof hit->code))
        return;
    inline_hide_patches(target, hit->pc - CODE_BEFORE, hit->code, sizeof hit->code);
    hit->flags |= HIT_CODE_BEFORE | HIT_CODE_AFTER;
}

static uint64_t time_of(const struct ring_reader *reader, uint64_t clock)
{
    const double age = (double)(int64_t)(reader->now.clock - clock) * reader->tick;

    return reader->now.time - (uint64_t)MIN(MAX(age, 0), reader->now.time - reader->first.time);
}

/* Sends `reader->hit`, whose other fields are set, as this store. */
static void send_hit(struct ring_reader *reader, uint64_t index, const struct store *store)
{
    const struct inline_watch *watch = &reader->region->config.watches[index];
    const uint8_t *old = (const uint8_t *)store->values + watch->address % 8;
    struct known_thread *thread = find_thread(reader, store->tid);
    struct hit_event *hit = reader->hit;

    if (thread->named_at + NAME_LIFETIME < reader->now.time)
        name_thread(reader, thread);
    hit->event.time = reader->last_time = MAX(time_of(reader, store->clock), reader->last_time);
    hit->tid = thread->tid;
    hit->client_tid = thread->client_tid;
    hit->cpu = store->cpu % (1 << CPU_BITS);
    memcpy(hit->thread, thread->name, sizeof hit->thread);
    memcpy(hit->old.bytes, old, watch->size);
    memcpy(hit->new.bytes, old + 8 * watch->words, watch->size);
    reader->sent++;
    reader->is_delivering = true;
    probe_deliver(reader->region->probes[index], hit);
    reader->is_delivering = false;
}

static void send_fold(void *context, const struct fold *fold)
{
    struct ring_reader *reader = context;

    memcpy(reader->hit, fold->hit, fold->hit->event.size);
    reader->hit->repeats = fold->count - 1;
    send_hit(reader, fold->watch, &fold->last);
}

static void flush_folds(struct ring_reader *reader)
{
    folds_flush(&reader->folds, send_fold, reader);
    reader->flushed_at = reader->now.time;
}

static void copy_stack(const struct lane *lane, struct hit_event *hit)
{
    const uint64_t size = lane->window.high - lane->window.low,
                   first = lane_index(lane->window.low);
    const uint64_t part = MIN(size, 8 * (INLINE_LANE_WORDS - first));

    hit->stacks[0] = (struct stack_piece){size ? lane->window.low : 0, size};
    memcpy(mempcpy(hit->stack_bytes, &lane->state.words[first], part), lane->state.words,
           size - part);
    hit->event.size = sizeof *hit + size;
}

/* Fills in `reader->hit` as a trap after the store would, but for what send_hit adds. */
static void build_hit(struct ring_reader *reader, const struct lane *lane, bool has_failed)
{
    struct hit_event *hit = reader->hit;
    const uint64_t pc = lane->state.registers[INLINE_PC];
    struct cached_code *cached = &reader->codes[key_mix(0, pc) % CACHED_CODES];

    *hit = (struct hit_event){.pc = pc, .registers.known = REGISTER_BIT(X86_FS_BASE + 1) - 1};
    for (int i = 0; i < INLINE_REGISTERS; i++)
        hit->registers.value[inline_register_indexes[i]] = lane->state.registers[i];
    hit->registers.value[X86_ORIG_RAX] = UINT64_MAX;
    hit->registers.value[X86_CS] = USER_CODE_SEGMENT;
    hit->registers.value[X86_SS] = USER_STACK_SEGMENT;
    if (TAKE_AS(cached->pc, pc) != pc) {
        hit_read_code(reader->target, hit);
        cached->flags = hit->flags;
        memcpy(cached->code, hit->code, sizeof hit->code);
    }
    hit->flags = cached->flags | (has_failed ? HIT_CONDITION_FAILED : 0);
    memcpy(hit->code, cached->code, sizeof hit->code);
    copy_stack(lane, hit);
}

/* Copies the header at `offset`, and checks that the record lies before `head`. */
static inline bool read_header(struct ring_reader *reader, uint64_t offset, uint64_t head,
                               struct inline_record *record)
{
    memcpy(record, (const void *)record_at(reader, offset), sizeof *record);
    /* The checks must apply to the copy. */
    __asm__ volatile("" : "+m"(*record));
    reader->is_damaged |= record->size < sizeof *record || record->size % 8 ||
                          record->size > MIN(head - offset, INLINE_RECORD_MAX) ||
                          record->watch >= reader->region->config.watch_count;
    return !reader->is_damaged;
}

/* Applies the record's registers and stack words to its lane. False if it is malformed. */
static bool update_lane(struct ring_reader *reader, const struct inline_record *record,
                        const volatile uint64_t *words, const volatile uint64_t *end,
                        struct lane *lane)
{
    for (uint32_t rest = record->registers; rest; rest &= rest - 1) {
        if (words >= end || __builtin_ctz(rest) >= INLINE_REGISTERS)
            return false;
        lane->state.registers[__builtin_ctz(rest)] = *words++;
    }

    const uint64_t low = lane->state.registers[INLINE_RSP] - INLINE_STACK_BELOW;
    if ((end - words) % 2 || (int64_t)low < 0 || record->stack_size % 8 ||
        (record->stack_size && low % 8) || record->stack_size > sizeof lane->state.words)
        return false;
    lane->window = (struct inline_window){low, low + record->stack_size};
    lane->has_links &= !(record->registers & 1 << INLINE_RBP);
    if (reader->keys)
        stack_keys_begin(reader->keys, lane);
    for (; words < end; words += 2) {
        const uint64_t address = words[0], value = words[1];

        if (reader->keys)
            stack_keys_set_word(reader->keys, lane, address, value);
        lane->state.words[lane_index(address)] = value;
    }
    return true;
}

/* The client names a hit's member after the bytes that have changed, so those are in the key. */
static bool try_to_fold(struct ring_reader *reader, const struct inline_record *record,
                        const struct store *store, struct lane *lane, uint64_t stack)
{
    const struct inline_watch *watch = &reader->region->config.watches[record->watch];
    uint64_t changed = 0, value = 0;

    for (uint64_t i = 0; i < watch->words; i++) {
        const uint64_t new = store->values[watch->words + i] & watch->bytes[i];
        // NOLINTNEXTLINE(*UndefinedBinaryOperatorResult): take_record has set so many
        const uint64_t difference = (store->values[i] & watch->bytes[i]) ^ new;

        changed = changed << 2 | !!(uint32_t)difference << 1 | !!(difference >> 32);
        value = key_mix(value, new);
    }

    struct fold *fold =
        folds_find(&reader->folds, key_mix(stack, changed << 24 | record->offset << 16 |
                                                      record->has_failed << 8 | record->watch));
    if (!fold->hit) {
        build_hit(reader, lane, record->has_failed);
        folds_set_hit(&reader->folds, fold, reader->hit);
        fold->watch = record->watch;
    }
    if (!folds_count(&reader->folds, fold, value))
        return false;
    fold->last.clock = store->clock;
    fold->last.order = store->order;
    fold->last.tid = store->tid;
    fold->last.cpu = store->cpu;
    for (uint64_t i = 0; i < watch->words; i++)
        memcpy(&fold->last.values[2 * i], &store->values[2 * i], 2 * sizeof *store->values);
    return true;
}

static void count_filtered(struct ring_reader *reader, uint64_t index, uint64_t position)
{
    struct watch_progress *progress = &reader->watches[index];

    /* No store takes less than a nanosecond, so a higher count has been overwritten. */
    reader->is_damaged |= position > reader->now.time - reader->first.time;
    if (position <= progress->position || reader->is_damaged)
        return;
    reader->region->probes[index]->carry.filtered += position - progress->position;
    progress->position = position;
}

static bool take_record(struct ring_reader *reader, const struct inline_record *record)
{
    const uint64_t count = 2 * reader->region->config.watches[record->watch].words;
    const volatile uint64_t *start = record_at(reader, reader->tail);
    const volatile uint64_t *values = start + sizeof *record / 8;
    const struct probe *probe = reader->region->probes[record->watch];
    struct watch_progress *progress = &reader->watches[record->watch];
    struct store store;

    if (record->lane >= INLINE_LANES || record->position <= progress->position ||
        (!probe->condition && !(probe->state->flags & PROBE_CHANGES) &&
         record->position != progress->position + 1) ||
        record->size < sizeof *record + 8 * count || !find_thread(reader, record->tid))
        return false;
    if (!reader->lanes[record->lane])
        reader->lanes[record->lane] = NEW(struct lane);

    struct lane *lane = reader->lanes[record->lane];
    store.clock = record->clock;
    store.order = reader->order++;
    store.tid = record->tid;
    store.cpu = record->cpu;
    for (uint64_t i = 0; i < count; i++)
        store.values[i] = values[i];
    if (!update_lane(reader, record, values + count, start + record->size / 8, lane))
        return false;
    count_filtered(reader, record->watch, record->position - 1);
    progress->position++;

    const uint64_t stack = reader->keys ? stack_keys_finish(lane) : 0;
    if (probe->folds && (!probe->unfolded_last || progress->left-- > probe->unfolded_last) &&
        try_to_fold(reader, record, &store, lane, stack))
        return true;
    flush_folds(reader);
    if (folds_are_full(&reader->folds))
        folds_clear(&reader->folds);
    build_hit(reader, lane, record->has_failed);
    send_hit(reader, record->watch, &store);
    return true;
}

static void publish_tail(const struct ring_reader *reader)
{
    __atomic_store_n(&reader->region->file->control.tail, reader->tail, __ATOMIC_RELEASE);
}

static bool keeps_last_hits(const struct ring_reader *reader)
{
    for (uint64_t i = 0; i < reader->region->config.watch_count; i++)
        if (reader->region->probes[i]->unfolded_last)
            return true;
    return false;
}

/* Reads the records before `end`, until `most` hits have been sent. */
static void read_until(struct ring_reader *reader, uint64_t end, uint64_t most)
{
    struct inline_record record;

    if (reader->tail >= end || reader->is_damaged)
        return;
    if (target_is_forbidden(reader->target)) {
        reader->tail = end;
        return;
    }
    if (reader->keys && stack_keys_refresh(reader->keys)) {
        flush_folds(reader);
        folds_clear(&reader->folds);
    }
    for (size_t i = 0; i < INLINE_WATCHES_MAX; i++)
        reader->watches[i].left = 0;
    for (uint64_t at = keeps_last_hits(reader) ? reader->tail : end;
         at < end && read_header(reader, at, end, &record); at += record.size)
        reader->watches[record.watch].left++;
    for (reader->sent = 0; reader->tail < end && reader->sent < most &&
                           read_header(reader, reader->tail, end, &record);) {
        if (!take_record(reader, &record))
            reader->is_damaged = true;
        reader->tail += record.size;
        if (reader->tail % TAIL_STEP < record.size)
            publish_tail(reader);
    }
    publish_tail(reader);
}

static uint64_t read_head(struct ring_reader *reader)
{
    const uint64_t head = __atomic_load_n(&reader->shared->head, __ATOMIC_ACQUIRE);

    reader->now = read_clocks();
    reader->tick = (double)(reader->now.time - reader->first.time) /
                   (double)MAX(reader->now.clock - reader->first.clock, 1);
    reader->is_damaged |= head - reader->tail > INLINE_RING_SIZE || head % 8;
    return reader->is_damaged ? reader->tail : head;
}

static uint64_t read_position(const struct ring_reader *reader, uint64_t index)
{
    return __atomic_load_n(&reader->shared->progress[index].counts.version, __ATOMIC_ACQUIRE) / 2;
}

/* Another thread's store can be recorded before the trap of an earlier one is handled. Returns
 * where the first record starts that has to wait for such a trap, or `head`. */
static uint64_t find_open_gap(struct ring_reader *reader, uint64_t head)
{
    struct inline_record record;
    bool has_gap = false;

    for (uint64_t i = 0; i < reader->region->config.watch_count; i++) {
        struct watch_progress *progress = &reader->watches[i];
        /* A trap that had been handled at the last poll has been delivered by now. */
        const int64_t handled =
            TAKE_AS(progress->next_passed_gap, reader->region->probes[i]->state->position);

        progress->passed_gap = MAX(progress->passed_gap, handled);
        has_gap |= reader->shared->progress[i].counts.gap_at > progress->passed_gap;
    }
    if (!has_gap || HASH_COUNT(reader->threads) == 1)
        return head;
    for (uint64_t at = reader->tail; at < head && read_header(reader, at, head, &record);
         at += record.size) {
        struct watch_progress *progress = &reader->watches[record.watch];

        if (record.gap_at <= progress->passed_gap)
            continue;
        if (time_of(reader, record.clock) + GAP_PATIENCE > reader->now.time)
            return at;
        progress->passed_gap = record.gap_at;
    }
    return head;
}

/* Delivers the traps that came before the stores which have been published so far. */
static void take_traps(const struct ring_reader *reader)
{
    struct bpf_reader *bpf = reader->target->host->bpf;

    if (!reader->target->uses[BY_BPF].probes)
        return;
    bpf_reader_drain(bpf, 0);
    for (uint64_t i = 0; i < reader->region->config.watch_count; i++)
        bpf_reader_release_before(bpf, reader->region->probes[i], read_position(reader, i));
}

enum ring_state ring_reader_poll(struct ring_reader *reader)
{
    const struct engine_host *host = reader->target->host;
    const uint64_t head = read_head(reader), start = reader->tail;
    const bool is_lagging = host->callbacks->backlog(host->context) > LAG_MAX;

    if (head != start)
        take_traps(reader);

    const uint64_t end = find_open_gap(reader, head);
    read_until(reader, end, is_lagging ? LAGGING_BATCH_HITS : BATCH_HITS);
    if (reader->now.time > reader->flushed_at + FOLD_INTERVAL)
        flush_folds(reader);
    if (reader->is_damaged)
        return RING_DAMAGED;
    if (!is_lagging && (reader->tail < end || reader->tail - start > INLINE_RING_SIZE / 4))
        return RING_BEHIND;
    return head == start ? RING_IDLE : RING_ACTIVE;
}

void ring_reader_drain(struct ring_reader *reader, bool is_last)
{
    const uint64_t head = read_head(reader);

    take_traps(reader);
    read_until(reader, head, UINT64_MAX);
    flush_folds(reader);
    for (uint64_t i = 0; is_last && i < reader->region->config.watch_count; i++) {
        struct probe *probe = reader->region->probes[i];

        if (probe->engine_id == BY_BPF)
            bpf_reader_release_before(reader->target->host->bpf, probe, UINT64_MAX);
        if (!target_is_forbidden(reader->target))
            count_filtered(reader, i, read_position(reader, i));
        /* The number of the lost stores is in memory that is damaged too, so they count as one. */
        probe->carry.lost += reader->is_damaged;
    }
}

void ring_reader_catch_up(struct ring_reader *reader, struct probe *probe, struct hit_event *hit)
{
    const uint64_t head = read_head(reader);
    uint64_t index = 0, end = reader->tail;
    bool has_all_earlier = true;
    struct inline_record record;

    while (index < reader->region->config.watch_count && reader->region->probes[index] != probe)
        index++;
    /* Positions order the hits of one watch, and times those of different ones. */
    for (uint64_t at = end; at < head && read_header(reader, at, head, &record);) {
        const uint64_t time = time_of(reader, record.clock);

        has_all_earlier = record.watch == index || time <= hit->event.time + MILLISECOND;
        if (!has_all_earlier || (record.watch == index && record.position > hit->position))
            break;
        at += record.size;
        if (record.watch == index || time <= hit->event.time)
            end = at;
    }
    read_until(reader, end, UINT64_MAX);
    flush_folds(reader);
    if (index < reader->region->config.watch_count && has_all_earlier)
        count_filtered(reader, index, MIN(hit->position, read_position(reader, index)));
    reader->last_time = hit->event.time = MAX(hit->event.time, reader->last_time);
}
