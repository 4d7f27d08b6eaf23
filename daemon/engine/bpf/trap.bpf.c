/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Runs in the target's thread at each trap: judges it, and copies what a hit needs to the ring. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "arch/x86/trap.h"
#include "daemon/engine/bpf/kernel.h"
#include "daemon/engine/bpf/table.h"

enum {
    PAGE = 4096,
    SIGNAL_STOP = 19,
    TRAP_REGISTERS = X86_FS_BASE,
    PID_LEVELS_MAX = 33,
    /* Two threads that trap this close together may each have read the other's value. */
    OVERLAP_NS = 20000,
    KERNEL_COPY_NS = 10000000,
    /* With the ring nearly full, a short stack is better than a lost hit. */
    CROWDED_STACK = 1024,
    SCRATCH_TRIES = 8,
};

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Set by the broker: the inode of its pid namespace, or 0 for the first one. */
const volatile uint32_t pid_namespace;
const volatile uint32_t scratch_count;

/* Where a hit is assembled, since the ring can only reserve sizes that are known in advance. */
struct scratch {
    uint64_t busy;
    struct evaluation evaluation;
    uint64_t cursor, end, used, piece; /* of the stack copy */
    union {
        struct hit_event hit;
        uint8_t bytes[sizeof(struct hit_event) + HIT_STACK_MAX + PAGE];
    };
};

/* The latest trap of a probe on this CPU. */
struct split_access {
    uint64_t access, pieces;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct bpf_table));
} table SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, BPF_RING_SIZE);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 16);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct split_access));
} split_accesses SEC(".maps");

struct trap {
    struct bpf_table *table;
    struct bpf_probe *probe;
    struct scratch *scratch;
    struct task_struct *task;
};

static bool read_user(const void *context __attribute__((unused)), uint64_t address, void *buffer,
                      uint32_t size)
{
    return !bpf_probe_read_user(buffer, size, (const void *)address);
}

static __noinline uint64_t hash_thread_state(const struct hit_event *hit)
{
    uint64_t hash = hit->tid;

    for (int i = 0; i < TRAP_REGISTERS; i++)
        hash = (hash ^ hash >> 29 ^ hit->registers.value[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

static long match_pid_level(uint32_t level, struct trap *trap)
{
    const struct pid *pid = trap->task->thread_pid;
    const struct upid *number =
        (const void *)((const char *)pid->numbers +
                       bounded(level, PID_LEVELS_MAX) * bpf_core_type_size(struct upid));

    trap->scratch->hit.tid = BPF_CORE_READ(number, nr);
    return BPF_CORE_READ(number, ns, ns.inum) == pid_namespace;
}

/* A uprobe's program can be preempted, so a CPU's own scratch space may be taken. */
static long claim_scratch(uint32_t attempt, uint32_t *index)
{
    const uint32_t key = (bpf_get_smp_processor_id() + attempt) % scratch_count;
    struct scratch *scratch = bpf_map_lookup_elem(&scratches, &key);

    if (!scratch || __atomic_exchange_n(&scratch->busy, 1, __ATOMIC_SEQ_CST))
        return 0;
    *index = key;
    return 1;
}

ALWAYS_INLINE bool trap_begin(struct trap *trap, uint32_t probe, const uint64_t *registers)
{
    uint32_t index = 0;

    trap->table = bpf_map_lookup_elem(&table, &index);
    if (!trap->table)
        return false;
    trap->probe = &trap->table->probes[bounded(probe, BPF_PROBES_MAX - 1)];
    add_count(&trap->probe->runs, 1);
    index = UINT32_MAX;
    bpf_loop(SCRATCH_TRIES, claim_scratch, &index, 0);
    trap->scratch = bpf_map_lookup_elem(&scratches, &index);
    if (!trap->scratch) {
        add_count(&trap->probe->state.tally.lost, 1);
        return false;
    }

    struct hit_event *hit = &trap->scratch->hit;
    trap->task = bpf_get_current_task_btf();
#pragma unroll
    for (int i = 0; i < TRAP_REGISTERS; i++)
        hit->registers.value[i] = ((const volatile uint64_t *)registers)[i];
    hit->registers.value[X86_FS_BASE] = trap->task->thread.fsbase;
    hit->registers.known = REGISTER_BIT(X86_FS_BASE + 1) - 1;
    hit->flags = 0;
    hit->probe = probe;
    hit->cpu = bpf_get_smp_processor_id();
    hit->event.time = bpf_ktime_get_ns();
    hit->tid = trap->task->pid;
    if (pid_namespace)
        bpf_loop(PID_LEVELS_MAX, match_pid_level, trap, 0);
    return true;
}

/* The kernel skips this program while another one is active on the CPU, but the event still
 * counts. The worker's last check finds the skips that this small cache misses. */
ALWAYS_INLINE void notice_skips(const struct trap *trap, const struct perf_event *event)
{
    const uint64_t low = (1 << 24) - 1, key = (uint64_t)event * UINT64_C(0x9e3779b97f4a7c15);
    uint64_t *last = &trap->table->last_counts[bounded(key >> 55, BPF_COUNT_CACHE - 1)];
    uint64_t count = 0;

    bpf_core_read(&count, sizeof count, &event->count);
    const uint64_t now = (key & ~low) | (count & low), step = now - *last;
    *last = now;
    if (step < 2 || step > low / 2)
        return;
    add_count(&trap->probe->skips, step - 1);
    add_count(&trap->probe->state.tally.lost, step - 1);
    trap->probe->state.doubts |= HIT_UNCERTAIN;
}

/* One exception runs this program for each slot that the access tripped, with the same registers.
 */
ALWAYS_INLINE bool is_further_slot(const struct hit_event *hit, uint32_t piece)
{
    const uint32_t key = hit->probe % 16;
    struct split_access *last = bpf_map_lookup_elem(&split_accesses, &key);
    const uint64_t access = hash_thread_state(hit) + hit->probe, bit = UINT64_C(1) << (piece & 63);

    if (!last)
        return false;
    const bool further = last->access == access && !(last->pieces & bit);
    last->pieces = further ? last->pieces | bit : bit;
    last->access = access;
    return further;
}

ALWAYS_INLINE bool string_goes_on(const struct trap *trap, bool in_kernel)
{
    const struct probe_state *state = &trap->probe->state;
    const uint64_t *registers = trap->scratch->hit.registers.value;
    uint32_t code = 0;

    /* Saves the read: no cursor is near, which is so for almost every trap. */
    if (registers[X86_RDI] - state->address + 8 > state->size + 16 &&
        registers[X86_RSI] - state->address + 8 > state->size + 16)
        return false;
    if (in_kernel)
        bpf_probe_read_kernel(&code, sizeof code, (const void *)registers[X86_RIP]);
    else
        read_user(NULL, registers[X86_RIP], &code, sizeof code);
    return x86_string_goes_on(code, registers, !in_kernel && (state->flags & PROBE_READS),
                              state->address, state->size);
}

/* Replaces every kernel register with the user's, and tells whether the copy is the same one. */
ALWAYS_INLINE void leave_kernel(const struct trap *trap)
{
    struct hit_event *hit = &trap->scratch->hit;
    struct kernel_copy *copy = &trap->probe->copy;
    const struct probe_state *state = &trap->probe->state;
    const uint64_t cursor = hit->registers.value[X86_RDI];

    bpf_probe_read_kernel(hit->registers.value, TRAP_REGISTERS * sizeof(uint64_t),
                          (const void *)bpf_task_pt_regs(trap->task));
    hit->flags |= HIT_KERNEL;
    hit->syscall = hit->registers.value[X86_ORIG_RAX];

    const uint64_t caller = hash_thread_state(hit);
    if (caller != copy->caller || cursor <= copy->cursor ||
        cursor - state->address + 64 > state->size + 128 ||
        hit->event.time - copy->time > KERNEL_COPY_NS)
        copy->reported = false;
    copy->caller = caller;
    copy->cursor = cursor;
    copy->time = hit->event.time;
}

ALWAYS_INLINE void read_value(const struct trap *trap)
{
    struct bpf_probe *probe = trap->probe;
    struct hit_event *hit = &trap->scratch->hit;
    const struct toucher self = {.time = hit->event.time, .tid = hit->tid, .lane = hit->cpu};
    const bool overlaps = __atomic_fetch_add(&probe->in_flight, 1, __ATOMIC_SEQ_CST) ||
                          is_rival(&probe->last_trap, &self, OVERLAP_NS);

    probe->last_trap = self;
    if (!read_user(NULL, probe->state.address, &hit->new, bounded(probe->state.size, VALUE_MAX)))
        hit->flags |= HIT_NO_NEW;
    judge_value(&probe->state, hit, hit->cpu, overlaps);
    __atomic_fetch_sub(&probe->in_flight, 1, __ATOMIC_SEQ_CST);

    if (!(hit->flags & HIT_KERNEL)) {
        probe->copy.reported = false;
    } else if (probe->copy.reported) {
        hit->flags |= HIT_CONTINUES;
        value_copy(&hit->old, &probe->copy.old);
    } else {
        probe->copy.reported = true;
        value_copy(&probe->copy.old, &hit->old);
    }
}

static long evaluate_next(uint32_t round __attribute__((unused)), struct trap *trap)
{
    return !evaluation_step(&trap->scratch->evaluation, &trap->probe->state.condition,
                            &trap->scratch->hit, read_user, NULL);
}

ALWAYS_INLINE bool is_wanted(struct trap *trap)
{
    if (!judge_change(&trap->probe->state, &trap->scratch->hit))
        return false;
    if (!trap->probe->state.condition.length)
        return true;
    evaluation_start(&trap->scratch->evaluation);
    bpf_loop(CONDITION_MAX_LENGTH, evaluate_next, trap, 0);
    return judge_condition(&trap->scratch->hit, evaluation_result(&trap->scratch->evaluation));
}

/* A page at a time, since a read that runs off the stack's end would fail whole. */
static long copy_stack_page(uint32_t round, struct trap *trap)
{
    struct scratch *scratch = trap->scratch;
    struct stack_piece *piece = &scratch->hit.stacks[scratch->piece & 1];
    const uint64_t left = scratch->end - scratch->cursor, rest = PAGE - scratch->cursor % PAGE;
    const uint64_t size = bounded(left < rest ? left : rest, PAGE);
    const bool copied =
        read_user(NULL, scratch->cursor,
                  &scratch->hit.stack_bytes[bounded(scratch->used, HIT_STACK_MAX)], size);

    scratch->cursor += size;
    if (copied) {
        piece->size += size;
        scratch->used += size;
    } else if (round == 0 && size <= RED_ZONE) {
        piece->address += size; /* the red zone lies in a page that was never touched */
    } else {
        return 1;
    }
    return scratch->cursor == scratch->end;
}

static __noinline void copy_stack_piece(struct trap *trap, uint64_t sp, uint64_t limit)
{
    struct scratch *scratch = trap->scratch;

    scratch->cursor = scratch->hit.stacks[scratch->piece & 1].address = sp - RED_ZONE;
    scratch->end = stack_end(sp, limit, trap->task->mm->start_stack,
                             scratch->hit.registers.value[X86_FS_BASE]);
    bpf_loop(HIT_STACK_MAX / PAGE + 2, copy_stack_page, trap, 0);
}

/* Searches down from the top of an alternate stack. Leaves the interrupted sp in `end`. */
static long find_signal_frame(uint32_t round, struct trap *trap)
{
    struct scratch *scratch = trap->scratch;
    const uint64_t at = scratch->cursor - 8 * (round + 3);
    uint64_t words[3];

    if (!read_user(NULL, at, words, sizeof words) || words[0] != trap->task->sas_ss_sp ||
        !is_alternate_stack_record(words, at, scratch->hit.registers.value[X86_RSP]))
        return 0;
    read_user(NULL, at + X86_SIGNAL_SP_OFFSET, &scratch->end, sizeof scratch->end);
    return 1;
}

ALWAYS_INLINE void copy_stack(struct trap *trap, uint64_t limit)
{
    struct scratch *scratch = trap->scratch;
    const uint64_t sp = scratch->hit.registers.value[X86_RSP];
    const uint64_t alternate_top = trap->task->sas_ss_sp + trap->task->sas_ss_size;
    const bool on_alternate = alternate_top - sp < trap->task->sas_ss_size;

    scratch->piece = 0;
    copy_stack_piece(trap, sp,
                     on_alternate && alternate_top - sp < limit ? alternate_top - sp : limit);
    if (!on_alternate || scratch->used + RED_ZONE >= limit)
        return;
    scratch->cursor = alternate_top & ~UINT64_C(7);
    scratch->end = 0;
    bpf_loop(SIGNAL_FRAME_MAX / 8, find_signal_frame, trap, 0);
    scratch->piece = 1;
    if (scratch->end)
        copy_stack_piece(trap, scratch->end, limit - scratch->used - RED_ZONE);
}

ALWAYS_INLINE void report(struct trap *trap)
{
    struct probe_state *state = &trap->probe->state;
    struct scratch *scratch = trap->scratch;
    struct hit_event *hit = &scratch->hit;
    const uint64_t waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);

    hit->pc = hit->registers.value[X86_RIP];
    if (read_user(NULL, hit->pc - CODE_BEFORE, hit->code, CODE_BEFORE + CODE_AFTER))
        hit->flags |= HIT_CODE_BEFORE | HIT_CODE_AFTER;
    else if (read_user(NULL, hit->pc - CODE_BEFORE, hit->code, CODE_BEFORE))
        hit->flags |= HIT_CODE_BEFORE;
    if (trap->task->signal->nr_threads > 1)
        hit->flags |= HIT_THREADED;
    bpf_get_current_comm(hit->thread, sizeof hit->thread);
    scratch->used = hit->stacks[0].size = hit->stacks[1].size = 0;
    if (state->stack_limit)
        copy_stack(trap, waiting > BPF_RING_SIZE / 8 * 7 ? CROWDED_STACK : state->stack_limit);
    tally_take(state, &hit->tally);

    /* A signal would cut the kernel's copy short: the worker stops the thread after the call. */
    if (state->flags & PROBE_STOPS)
        hit->flags |= HIT_STOPS;
    const bool stops = (hit->flags & (HIT_STOPS | HIT_KERNEL)) == HIT_STOPS;
    const uint64_t size = sizeof *hit + bounded(event_padded(scratch->used), HIT_STACK_MAX + PAGE);
    const bool fills = waiting < BPF_RING_SIZE / 8 && waiting + size >= BPF_RING_SIZE / 8;
    const bool wakes = take_count(&trap->table->reader_sleeps) || fills || stops;
    hit->event.size = size;
    if (bpf_ringbuf_output(&ring, hit, size, wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP)) {
        hit->tally.lost++;
        tally_put_back(state, &hit->tally);
    } else if (stops) {
        bpf_send_signal_thread(SIGNAL_STOP);
    }
}

ALWAYS_INLINE void judge_and_report(struct trap *trap)
{
    struct probe_state *state = &trap->probe->state;
    struct hit_event *hit = &trap->scratch->hit;

    if (!(state->flags & PROBE_LIVE))
        return;
    if (!is_wanted(trap))
        hit->flags |= HIT_REJECTED;
    /* Only the worker can know which of a kernel copy's traps was the last. */
    if ((hit->flags & (HIT_REJECTED | HIT_KERNEL)) == HIT_REJECTED)
        add_count(&state->tally.filtered, 1);
    else
        report(trap);
}

/* False if the trap is one more of an access that another trap reports. */
ALWAYS_INLINE bool take_data_trap(struct trap *trap, uint32_t piece)
{
    struct probe_state *state = &trap->probe->state;
    struct hit_event *hit = &trap->scratch->hit;
    const bool in_kernel = !(hit->registers.value[X86_CS] & 3);
    const bool further = (state->flags & PROBE_SPLIT) && is_further_slot(hit, piece);
    const bool merges = further || string_goes_on(trap, in_kernel);

    if (in_kernel && !further)
        leave_kernel(trap);
    if (merges)
        add_count(&state->tally.merged, state->flags & PROBE_LIVE);
    else
        read_value(trap);
    return !merges;
}

SEC("perf_event")
int on_slot(void *context)
{
    const struct perf_event *event =
        BPF_CORE_READ((const struct bpf_perf_event_data_kern *)context, event);
    /* Unlike a link's cookie, the attributes pass to the events of new threads. */
    const uint64_t cookie = BPF_CORE_READ(event, attr.sig_data);
    struct trap trap;

    if (!trap_begin(&trap, (uint32_t)cookie, context))
        return 0;
    notice_skips(&trap, event);
    if (!trap.probe->state.size || take_data_trap(&trap, cookie >> 32))
        judge_and_report(&trap);
    trap.scratch->busy = 0;
    return 0;
}

SEC("uprobe")
int on_uprobe(void *context)
{
    struct trap trap;

    if (!trap_begin(&trap, bpf_get_attach_cookie(context), context))
        return 0;
    judge_and_report(&trap);
    trap.scratch->busy = 0;
    return 0;
}
