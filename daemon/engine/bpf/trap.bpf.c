/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Runs in the target's thread at each trap: judges it, and copies what a hit needs to the ring.
 *
 * With the CPU's mitigations on, each function return costs about 25 ns and a helper several times
 * that, out of the 400 ns that a filtered trap may take. So this makes as few calls as it can. */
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
    SCRATCH_TRIES = 4,
    STEPS_PER_CALL = 2,
};

/* The verifier checks a global function by itself, and any other again on each path to it. Its time
 * is most of our start-up. Such a function has to expect null pointers. */
#define VERIFIED_ONCE __noinline

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Set by the broker: the inode of its pid namespace, or 0 for the first one. */
const volatile uint32_t pid_namespace;
const volatile uint32_t scratch_count;

/* Where a hit is assembled, since the ring can only reserve sizes that are known in advance. */
struct scratch {
    uint64_t busy;
    struct evaluation evaluation;
    uint64_t cursor, end, used, piece; /* of a stack copy by pages */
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

VERIFIED_ONCE uint64_t hash_thread_state(const struct hit_event *hit)
{
    if (!hit)
        return 0;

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
ALWAYS_INLINE struct scratch *claim_scratch(uint32_t cpu, uint32_t tries)
{
    for (uint32_t i = 0; i < tries; i++) {
        const uint32_t key = i ? (cpu + i) % scratch_count : cpu;
        struct scratch *scratch = bpf_map_lookup_elem(&scratches, &key);

        if (scratch && (tries == 1 || !__atomic_exchange_n(&scratch->busy, 1, __ATOMIC_SEQ_CST)))
            return scratch;
    }
    return NULL;
}

ALWAYS_INLINE bool trap_begin(struct trap *trap, uint32_t probe, const uint64_t *registers,
                              uint32_t scratch_tries)
{
    const uint32_t zero = 0, cpu = bpf_get_smp_processor_id();

    trap->table = bpf_map_lookup_elem(&table, &zero);
    if (!trap->table)
        return false;
    trap->probe = &trap->table->probes[bounded(probe, BPF_PROBES_MAX - 1)];
    add_count(&trap->probe->runs, 1);
    trap->scratch = claim_scratch(cpu, scratch_tries);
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
    hit->flags = trap->task->signal->nr_threads > 1 ? HIT_THREADED : 0;
    hit->probe = probe;
    hit->cpu = cpu;
    hit->tid = trap->task->pid;
    if (pid_namespace)
        bpf_loop(PID_LEVELS_MAX, match_pid_level, trap, 0);
    /* A lone thread has no races to time. */
    hit->event.time = 0;
    if ((hit->flags & HIT_THREADED) || trap->probe->last_trap.tid != hit->tid)
        hit->event.time = bpf_ktime_get_ns();
    return true;
}

struct slot_event {
    uint64_t identity, count;
    uint64_t cookie; /* unlike a link's cookie, the attributes pass to the events of new threads */
};

#define READ_SLOT_EVENT(READ, context)                                                             \
    ((struct slot_event){READ(context, event, id), READ(context, event, count.a.a.counter),        \
                         READ(context, event, attr.sig_data)})
#define LOAD(context, event, field) ((context)->event->field)

/* Since Linux 6.2 the fields can be loaded without a helper. */
ALWAYS_INLINE struct slot_event read_slot_event(struct bpf_perf_event_data_kern *context)
{
    if (!bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_cast_to_kern_ctx))
        return READ_SLOT_EVENT(BPF_CORE_READ, context);
    context = bpf_cast_to_kern_ctx(context);
    return READ_SLOT_EVENT(LOAD, context);
}

/* The kernel skips this program while another one is active on the CPU, but the event still
 * counts. The worker's last check finds the skips that this small cache misses. */
ALWAYS_INLINE void notice_skips(const struct trap *trap, const struct slot_event *event)
{
    const uint64_t low = (1 << 24) - 1, key = event->identity * UINT64_C(0x9e3779b97f4a7c15);
    uint64_t *last = &trap->table->last_counts[bounded(key >> 55, BPF_COUNT_CACHE - 1)];
    const uint64_t now = (key & ~low) | (event->count & low), step = now - *last;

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
    hit->event.time = hit->event.time ?: bpf_ktime_get_ns();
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
    const bool threaded = hit->flags & HIT_THREADED;
    const bool overlaps = threaded && (__atomic_fetch_add(&probe->in_flight, 1, __ATOMIC_SEQ_CST) ||
                                       is_rival(&probe->last_trap, &self, OVERLAP_NS));

    probe->last_trap = self;
    if (!read_user(NULL, probe->state.address, &hit->new, bounded(probe->state.size, VALUE_MAX)))
        hit->flags |= HIT_NO_NEW;
    judge_value(&probe->state, hit, hit->cpu, overlaps);
    if (threaded)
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

/* False once the run is over. */
VERIFIED_ONCE int evaluate_steps(struct scratch *scratch, const struct condition *condition)
{
    if (!scratch || !condition)
        return false;
#pragma unroll
    for (int i = 0; i < STEPS_PER_CALL; i++)
        if (!evaluation_step(&scratch->evaluation, condition, &scratch->hit, read_user, NULL))
            return false;
    return true;
}

static long evaluate_more(uint32_t round __attribute__((unused)), struct trap *trap)
{
    return !evaluate_steps(trap->scratch, &trap->probe->state.condition);
}

ALWAYS_INLINE bool is_wanted(struct trap *trap)
{
    const struct probe_state *state = &trap->probe->state;
    struct scratch *scratch = trap->scratch;

    if (!judge_change(state, &scratch->hit))
        return false;
    if (!state->condition.length)
        return true;
    evaluation_start(&scratch->evaluation);
    if (evaluate_steps(scratch, &state->condition))
        bpf_loop(CONDITION_MAX_LENGTH / STEPS_PER_CALL - 1, evaluate_more, trap, 0);
    return judge_condition(&scratch->hit, evaluation_result(&scratch->evaluation));
}

/* A page that cannot be read comes out as zeros, and counts only if a later one can: it is then
 * part of a large local that was never touched, and not beyond the stack's end. */
static long copy_stack_page(uint32_t round __attribute__((unused)), struct trap *trap)
{
    struct scratch *scratch = trap->scratch;
    struct stack_piece *piece = &scratch->hit.stacks[scratch->piece & 1];
    const uint64_t left = scratch->end - scratch->cursor, rest = PAGE - scratch->cursor % PAGE;
    const uint64_t size = bounded(left < rest ? left : rest, PAGE);
    const uint64_t at = scratch->used + scratch->cursor - piece->address;

    if (read_user(NULL, scratch->cursor, &scratch->hit.stack_bytes[bounded(at, HIT_STACK_MAX)],
                  size))
        piece->size = scratch->cursor + size - piece->address;
    scratch->cursor += size;
    return scratch->cursor == scratch->end;
}

ALWAYS_INLINE uint64_t used_stack_end(const struct trap *trap, uint64_t sp, uint64_t limit)
{
    return stack_end(sp, limit, trap->task->mm->start_stack,
                     trap->scratch->hit.registers.value[X86_FS_BASE]);
}

static __noinline void copy_stack_piece(struct trap *trap, uint64_t sp, uint64_t limit)
{
    struct scratch *scratch = trap->scratch;
    struct stack_piece *piece = &scratch->hit.stacks[scratch->piece & 1];

    scratch->cursor = piece->address = sp - RED_ZONE;
    scratch->end = used_stack_end(trap, sp, limit);
    bpf_loop(HIT_STACK_MAX / PAGE + 2, copy_stack_page, trap, 0);
    scratch->used += piece->size;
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

/* How much of an alternate signal stack is in use; 0 if the thread is not on one. */
ALWAYS_INLINE uint64_t alternate_stack_use(const struct trap *trap)
{
    const struct task_struct *task = trap->task;
    const uint64_t use =
        task->sas_ss_sp + task->sas_ss_size - trap->scratch->hit.registers.value[X86_RSP];

    return use < task->sas_ss_size ? use : 0;
}

ALWAYS_INLINE void copy_stack(struct trap *trap, uint64_t limit)
{
    struct scratch *scratch = trap->scratch;
    const uint64_t sp = scratch->hit.registers.value[X86_RSP],
                   alternate = alternate_stack_use(trap);

    scratch->piece = 0;
    copy_stack_piece(trap, sp, alternate && alternate < limit ? alternate : limit);
    if (!alternate || scratch->used + RED_ZONE >= limit)
        return;
    scratch->cursor = (sp + alternate) & ~UINT64_C(7);
    scratch->end = 0;
    bpf_loop(SIGNAL_FRAME_MAX / 8, find_signal_frame, trap, 0);
    scratch->piece = 1;
    if (scratch->end)
        copy_stack_piece(trap, scratch->end, limit - scratch->used - RED_ZONE);
}

VERIFIED_ONCE int copy_record_head(struct hit_event *to, const struct hit_event *from)
{
    if (!to || !from)
        return 0;
#pragma unroll
    for (uint64_t i = 0; i < sizeof *to / sizeof(uint64_t); i++)
        ((volatile uint64_t *)to)[i] = ((const uint64_t *)from)[i];
    return 0;
}

VERIFIED_ONCE int send_by_pages(struct scratch *scratch, uint64_t limit, uint64_t wake)
{
    struct trap trap = {.scratch = scratch, .task = bpf_get_current_task_btf()};

    if (!scratch)
        return false;
    scratch->used = 0;
    if (limit)
        copy_stack(&trap, limit);

    const uint64_t size =
        sizeof scratch->hit + bounded(event_padded(scratch->used), HIT_STACK_MAX + PAGE);
    scratch->hit.event.size = size;
    return !bpf_ringbuf_output(&ring, &scratch->hit, size, wake);
}

ALWAYS_INLINE bool send_in_room(struct hit_event *hit, uint64_t size, uint64_t room, uint64_t wake)
{
    struct hit_event *record = bpf_ringbuf_reserve(&ring, sizeof *hit + room, 0);
    bool sent = false;

    if (!record)
        return false;
    if (!size ||
        read_user(NULL, hit->stacks[0].address, record->stack_bytes, bounded(size, room))) {
        hit->stacks[0].size = size;
        copy_record_head(record, hit);
        bpf_ringbuf_submit(record, wake);
        sent = true;
    } else {
        bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
    }
    /* Keeps the compiler from merging the copies, which would make `room` a variable. */
    __asm__ volatile("" : : "i"(room));
    return sent;
}

/* While a slot is armed the kernel copies a byte at a time, so the usual stack is copied only once,
 * straight into the ring. That takes room of a fixed size. False if the stack is large or has
 * holes. */
VERIFIED_ONCE int send_directly(struct scratch *scratch, uint64_t limit, uint64_t wake)
{
    const struct trap trap = {.scratch = scratch, .task = bpf_get_current_task_btf()};

    if (!scratch || alternate_stack_use(&trap))
        return false;

    struct hit_event *hit = &scratch->hit;
    const uint64_t sp = hit->registers.value[X86_RSP], start = sp - RED_ZONE;
    const uint64_t size = limit ? used_stack_end(&trap, sp, limit) - start : 0;
    hit->stacks[0].address = start;
    hit->event.size = sizeof *hit + event_padded(size);
    if (size <= 1280)
        return send_in_room(hit, size, 1280, wake);
    if (size <= 3328)
        return send_in_room(hit, size, 3328, wake);
    if (size <= 6144)
        return send_in_room(hit, size, 6144, wake);
    return size <= 12288 && send_in_room(hit, size, 12288, wake);
}

/* The client has the program's own code in its file. */
ALWAYS_INLINE void copy_code(const struct trap *trap)
{
    struct hit_event *hit = &trap->scratch->hit;
    const struct mm_struct *memory = trap->task->mm;

    if (hit->pc >= memory->start_code && hit->pc < memory->end_code)
        return;
    if (read_user(NULL, hit->pc - CODE_BEFORE, hit->code, CODE_BEFORE + CODE_AFTER))
        hit->flags |= HIT_CODE_BEFORE | HIT_CODE_AFTER;
    else if (read_user(NULL, hit->pc - CODE_BEFORE, hit->code, CODE_BEFORE))
        hit->flags |= HIT_CODE_BEFORE;
}

ALWAYS_INLINE void report(struct trap *trap)
{
    struct probe_state *state = &trap->probe->state;
    struct hit_event *hit = &trap->scratch->hit;
    const uint64_t waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
    const uint64_t limit = bounded(state->stack_limit,
                                   waiting > BPF_RING_SIZE / 8 * 7 ? CROWDED_STACK : HIT_STACK_MAX);

    hit->pc = hit->registers.value[X86_RIP];
    hit->event.time = hit->event.time ?: bpf_ktime_get_ns();
    hit->stacks[0].size = hit->stacks[1].size = 0;
    __builtin_memcpy(hit->thread, __builtin_assume_aligned(trap->task->comm, 8),
                     sizeof hit->thread);
    copy_code(trap);
    tally_take(state, &hit->tally);
    if (state->flags & PROBE_STOPS)
        hit->flags |= HIT_STOPS;

    const uint64_t wake =
        take_count(&trap->table->reader_sleeps) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
    if (!send_directly(trap->scratch, limit, wake) && !send_by_pages(trap->scratch, limit, wake)) {
        hit->tally.lost++;
        tally_put_back(state, &hit->tally);
    } else if ((hit->flags & (HIT_STOPS | HIT_KERNEL)) == HIT_STOPS) {
        /* A signal would cut the kernel's copy short: the worker stops the thread after the call.
         */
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
    const struct slot_event event = read_slot_event(context);
    struct trap trap;

    if (!trap_begin(&trap, (uint32_t)event.cookie, context, 1))
        return 0;
    notice_skips(&trap, &event);
    if (!trap.probe->state.size || take_data_trap(&trap, event.cookie >> 32))
        judge_and_report(&trap);
    return 0;
}

SEC("uprobe")
int on_uprobe(void *context)
{
    struct trap trap;

    if (!trap_begin(&trap, bpf_get_attach_cookie(context), context, SCRATCH_TRIES))
        return 0;
    judge_and_report(&trap);
    trap.scratch->busy = 0;
    return 0;
}
