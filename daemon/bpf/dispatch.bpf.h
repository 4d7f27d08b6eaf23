/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the BPF program that filters a trap for each client that subscribes to its slot. It
 * runs in the thread that made the access.
 *
 * With the CPU's mitigations on, each function return costs about 25 ns and a helper call several
 * times that, out of the 400 ns that a filtered trap may take. So this makes as few calls as it
 * can. */
#pragma once

#include "daemon/bpf/record.bpf.h"
#include "daemon/ipc/repeated_step.h"

enum {
    SIGNAL_STOP = 19,
    PID_LEVELS_MAX = 33,
    CLOSE_TRAPS_MAX = 8,
    SCRATCH_TRIES = 4,
    STEPS_PER_CALL = 2,
    DUMPABLE_MASK = 3,
};

#ifdef __GLIBC__
#error "a header that BPF includes must not include libc's: they need 32-bit stubs that few have"
#endif

char LICENSE[] SEC("license") = "Dual MIT/GPL";

ALWAYS_INLINE const struct upid *number_at(const struct pid *pid, uint32_t level)
{
    return (const void *)((const char *)pid->numbers +
                          bounded(level, PID_LEVELS_MAX) * bpf_core_type_size(struct upid));
}

static long match_pid_level(uint32_t level, struct trap *trap)
{
    const struct upid *number = number_at(trap->task->thread_pid, level);

    trap->scratch->pid_level = level;
    trap->scratch->hit.tid = BPF_CORE_READ(number, nr);
    return BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace;
}

/* Returns the thread's id at a level of nested pid namespaces. The worker cannot look that up
 * later, since the thread may have ended by then. */
VERIFIED_ONCE int find_tid(uint32_t level)
{
    const struct pid *pid = ((struct task_struct *)bpf_get_current_task_btf())->thread_pid;
    const struct upid *number = number_at(pid, level);

    return level <= pid->level ? BPF_CORE_READ(number, nr) : 0;
}

/* A slot's program cannot be preempted, and passes 1 for `tries` to get its CPU's scratch space. A
 * uprobe's program can be, so it has to find a space that is not busy. */
ALWAYS_INLINE struct scratch *claim_scratch(uint32_t cpu, uint32_t tries)
{
    for (uint32_t i = 0; i < tries; i++) {
        struct scratch *scratch = look_up(&scratches, i ? (cpu + i) % settings.scratch_count : cpu);

        if (scratch && (tries == 1 || !__atomic_exchange_n(&scratch->busy, 1, __ATOMIC_SEQ_CST)))
            return scratch;
    }
    return NULL;
}

/* For a program that can be preempted and shares the map with the slots' program. That one uses its
 * CPU's space without marking it busy, so this takes a spare one. The caller clears `busy`
 * afterwards. */
ALWAYS_INLINE struct scratch *claim_spare_scratch(void)
{
    for (uint32_t i = 1; i <= BPF_SPARE_SCRATCHES; i++) {
        struct scratch *scratch = look_up(&scratches, settings.scratch_count - i);

        if (scratch && !__atomic_exchange_n(&scratch->busy, 1, __ATOMIC_SEQ_CST))
            return scratch;
    }
    return NULL;
}

struct slot_event {
    uint64_t identity, count;
    union event_cookie cookie;
};

#define READ_SLOT_EVENT(READ, context)                                                             \
    ((struct slot_event){READ(context, event, id),                                                 \
                         READ(context, event, count.a.a.counter),                                  \
                         {READ(context, event, attr.sig_data)}})
#define LOAD(context, event, field) ((context)->event->field)

static void *(*const bpf_cast_to_kern_ctx)(void *context) = (void *)BPF_CAST_CONTEXT;

/* Since Linux 6.2 the fields can be loaded without a helper. */
ALWAYS_INLINE struct slot_event read_slot_event(struct bpf_perf_event_data_kern *context)
{
    if (!bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_cast_to_kern_ctx))
        return READ_SLOT_EVENT(BPF_CORE_READ, context);
    context = bpf_cast_to_kern_ctx(context);
    return READ_SLOT_EVENT(LOAD, context);
}

/* Returns how many traps of this event have not run the program. The kernel skips it while another
 * BPF program is active on the CPU, but the event still counts them. The worker's check at the end
 * of the watch finds the skips that this small cache misses. */
ALWAYS_INLINE uint64_t count_skips(struct bpf_dispatch_table *dispatch_table,
                                   const struct slot_event *event)
{
    const uint64_t low = (1 << 24) - 1, key = event->identity * UINT64_C(0x9e3779b97f4a7c15);
    uint64_t *last = &dispatch_table->last_counts[bounded(key >> 55, BPF_COUNT_CACHE - 1)];
    const uint64_t now = (key & ~low) | (event->count & low), step = now - *last;

    *last = now;
    return step < 2 || step > low / 2 ? 0 : step - 1;
}

/* Whether the probe has had this exception already, through another of its slots. */
ALWAYS_INLINE bool is_repeat_of_exception(const struct trap *trap)
{
    const uint32_t cpu = trap->scratch->hit.cpu;
    uint32_t *last = &trap->probe->last_exceptions[cpu % BPF_LANES];
    const uint32_t exception = trap->scratch->exception ^ cpu << 20, before = *last;

    *last = exception;
    return before == exception;
}

/* Reads the bytes into the hit's `new`, unless that was done for an earlier subscriber. */
ALWAYS_INLINE void fetch_value(const struct trap *trap)
{
    struct scratch *scratch = trap->scratch;
    union value *value = &scratch->hit.new;
    const uint64_t address = trap->probe->state.address;
    const uint64_t size = bounded(trap->probe->state.size, VALUE_MAX);

    if (scratch->has_value && scratch->value_address == address && scratch->value_size == size)
        return;
    *value = (union value){0};
    scratch->flags &= ~HIT_NO_NEW;
    if (trap->subscriber_flags & SUBSCRIBER_KERNEL
            ? bpf_probe_read_kernel(value, size, (const void *)address)
            : bpf_probe_read_user(value, size, (const void *)address))
        scratch->flags |= HIT_NO_NEW;
    scratch->has_value = true;
    scratch->value_address = address;
    scratch->value_size = size;
}

ALWAYS_INLINE bool has_patched_stores(const struct bpf_probe *probe)
{
    return port.has_inline_engine && probe->state.progress;
}

VERIFIED_ONCE int look_past_patched_stores(const struct probe_state *state, bool uses_gap,
                                           struct inline_view *view)
{
    return state && view && inline_look(state, uses_gap, read_user, NULL, view);
}

/* What fetch_value() does, for a probe with patched stores. It also brings the old value up to
 * date. Returns hit flags. */
VERIFIED_ONCE int fetch_patched_value(struct scratch *scratch, struct bpf_probe *probe,
                                      bool uses_gap)
{
    if (!scratch || !probe)
        return 0;

    bool is_read = false;
    for (int i = 0; i < INLINE_LOOKS && (!i || scratch->view.has_moved); i++)
        is_read = look_past_patched_stores(&probe->state, uses_gap, &scratch->view);
    value_copy(&scratch->hit.new, &scratch->view.new);
    scratch->has_value = false;
    scratch->flags = (scratch->flags & ~HIT_NO_NEW) | (is_read ? 0 : HIT_NO_NEW);
    return is_read ? inline_catch_up(&probe->state, &scratch->view, scratch->flags & HIT_THREADED)
                   : 0;
}

/* Two threads whose traps come close together may each have read the other's value. That ends in a
 * trap which shows no change, and counts as a race, unless they go on taking turns in that way. */
ALWAYS_INLINE bool keeps_taking_turns(struct bpf_probe *probe, const struct accessor *self)
{
    if ((int64_t)(self->time - probe->last_trap.time) >= OVERLAP_NS)
        probe->close_traps = 0;
    return may_have_raced(&probe->last_trap, self, OVERLAP_NS) &&
           ++probe->close_traps >= CLOSE_TRAPS_MAX;
}

ALWAYS_INLINE void read_value(const struct trap *trap)
{
    struct bpf_probe *probe = trap->probe;
    struct hit_event *hit = &trap->scratch->hit;
    const struct accessor self = {.time = hit->event.time, .tid = hit->tid, .lane = hit->cpu};
    const bool threaded = hit->flags & HIT_THREADED;
    const bool overlaps = threaded && (__atomic_fetch_add(&probe->in_flight, 1, __ATOMIC_SEQ_CST) ||
                                       keeps_taking_turns(probe, &self));

    probe->last_trap = self;
    if (has_patched_stores(probe))
        hit->flags |= fetch_patched_value(trap->scratch, probe, threaded);
    else
        fetch_value(trap);
    hit->flags |= trap->scratch->flags & HIT_NO_NEW;
    filter_value(&probe->state, hit, hit->cpu, overlaps, hit->event.time);
    if (threaded)
        __atomic_fetch_sub(&probe->in_flight, 1, __ATOMIC_SEQ_CST);
}

/* Runs a few instructions of the condition. Returns false once it has ended. */
VERIFIED_ONCE int evaluate_steps(struct scratch *scratch, const struct kernel_condition *condition)
{
    if (!scratch || !condition)
        return false;
#pragma unroll
    for (int i = 0; i < STEPS_PER_CALL; i++)
        if (!evaluation_step(&scratch->evaluation,
                             &condition->code[scratch->evaluation.next % CONDITION_KERNEL_LENGTH],
                             condition->length, &scratch->hit, read_user, NULL))
            return false;
    return true;
}

static long evaluate_more(uint32_t round __attribute__((unused)), struct trap *trap)
{
    return !evaluate_steps(trap->scratch, &trap->probe->condition);
}

ALWAYS_INLINE bool is_wanted(struct trap *trap)
{
    const struct probe_state *state = &trap->probe->state;
    struct scratch *scratch = trap->scratch;

    if (!filter_change(state, &scratch->hit))
        return false;
    if (!trap->probe->condition.length)
        return true;
    scratch->evaluation = (struct evaluation){0};
    if (evaluate_steps(scratch, &trap->probe->condition))
        bpf_loop(CONDITION_KERNEL_LENGTH / STEPS_PER_CALL - 1, evaluate_more, trap, 0);
    return filter_condition(&scratch->hit, evaluation_result(&scratch->evaluation));
}

/* Sends the hit to the client, or counts it as lost. `is_rare` is a constant: if true, the stack is
 * copied in a slower way, which takes the verifier less time. */
ALWAYS_INLINE void report(struct trap *trap, bool is_rare)
{
    struct probe_state *state = &trap->probe->state;
    struct scratch *scratch = trap->scratch;
    struct hit_event *hit = &scratch->hit;

    if (!scratch->has_origin)
        note_origin(trap);
    hit->flags |= scratch->flags & (HIT_CODE_BEFORE | HIT_CODE_AFTER);
    drop_counts_take(state, &hit->drops);
    /* A child process is not traced, so nothing would resume it after a stop. */
    if ((state->flags & PROBE_STOPS) && !(trap->subscriber_flags & SUBSCRIBER_MACHINE) &&
        !(scratch->flags & HIT_BY_CHILD))
        hit->flags |= HIT_STOPS;

    const uint64_t wake =
        take_count(&trap->table->reader_sleeps) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
    const uint64_t limit = bounded(state->stack_limit, HIT_STACK_MAX);
    if (!(is_rare ? send_hit_slowly(trap, limit, wake) : send_hit(trap, limit, wake))) {
        hit->drops.lost++;
        drop_counts_put_back(state, &hit->drops);
    } else if ((hit->flags & (HIT_STOPS | HIT_KERNEL)) == HIT_STOPS) {
        /* A signal would cut a copy by the kernel short, so after such a hit the worker stops the
         * thread once the system call has returned. */
        bpf_send_signal_thread(SIGNAL_STOP);
    }
}

ALWAYS_INLINE bool is_own_access(const struct trap *trap)
{
    const int32_t pid = trap->scratch->hit.event.pid;

    return (trap->subscriber_flags & SUBSCRIBER_MACHINE) &&
           (pid == trap->table->own_pids[0] || pid == trap->table->own_pids[1]);
}

/* Two kinds of hit are sent even if the filters reject them. Only the worker can know which trap of
 * a kernel copy was the last, and only the client can tell whether a neighbour's bytes were
 * accessed. */
ALWAYS_INLINE void filter_and_report(struct trap *trap)
{
    struct probe_state *state = &trap->probe->state;
    struct hit_event *hit = &trap->scratch->hit;

    if (!(state->flags & PROBE_LIVE))
        return;
    if (is_own_access(trap) || !is_wanted(trap))
        hit->flags |= HIT_REJECTED;
    if ((hit->flags & (HIT_REJECTED | HIT_KERNEL | HIT_NEARBY)) == HIT_REJECTED)
        add_count(&state->drops.filtered, 1);
    else
        report(trap, false);
}

ALWAYS_INLINE bool is_dumpable(const struct task_struct *task)
{
    const struct mm_struct___bitmap *bitmap = (const void *)task->mm;

    if (bpf_core_field_exists(task->exec_state))
        return task->exec_state->dumpable == TASK_DUMPABLE_OWNER;
    if (bpf_core_field_exists(task->mm->flags))
        return (task->mm->flags & DUMPABLE_MASK) == TASK_DUMPABLE_OWNER;
    return (bitmap->flags.__mm_flags[0] & DUMPABLE_MASK) == TASK_DUMPABLE_OWNER;
}

/* Wakes the worker with an empty record. It then looks at the `alarms` of each probe. */
ALWAYS_INLINE void raise_alarm(struct bpf_probe *probe, uint32_t bpf_client, enum probe_alarm alarm)
{
    void *ring = look_up(&rings, bpf_client);
    void *nothing = ring ? bpf_ringbuf_reserve(ring, sizeof(uint64_t), 0) : NULL;

    __atomic_fetch_or(&probe->alarms, alarm, __ATOMIC_SEQ_CST);
    if (nothing)
        bpf_ringbuf_discard(nothing, BPF_RB_FORCE_WAKEUP);
}

/* Whether the client has lost the right to trace the process. It never gets it back, since `old`
 * would give away what was written in the meantime. */
VERIFIED_ONCE int has_lost_access(struct bpf_subscriber *subscriber, struct bpf_probe *probe)
{
    const struct task_struct *task = bpf_get_current_task_btf();

    if (!subscriber || !probe || (subscriber->flags & SUBSCRIBER_REFUSED))
        return true;
    if (is_dumpable(task) && task->cred->euid.val == subscriber->user)
        return false;
    __atomic_fetch_or(&subscriber->flags, SUBSCRIBER_REFUSED, __ATOMIC_SEQ_CST);
    raise_alarm(probe, subscriber->bpf_client, ALARM_REFUSED);
    return true;
}

ALWAYS_INLINE void count_run(const struct trap *trap)
{
    struct bpf_probe *probe = trap->probe;
    const uint64_t skips = trap->scratch->skips;
    const int32_t pid = trap->scratch->hit.event.pid;

    add_count(&probe->runs, 1);
    if (skips) {
        add_count(&probe->skips, skips);
        add_count(&probe->state.drops.lost, skips);
        probe->state.pending_flags |= HIT_UNCERTAIN;
    }
    /* In a system-wide watch, the old value is from another process's memory. */
    if ((trap->subscriber_flags & (SUBSCRIBER_MACHINE | SUBSCRIBER_KERNEL)) == SUBSCRIBER_MACHINE &&
        probe->last_process != pid) {
        probe->last_process = pid;
        probe->state.pending_flags |= HIT_NO_OLD;
    }
}

ALWAYS_INLINE struct bpf_table *table_of(const struct bpf_subscriber *subscriber)
{
    void *map = look_up(&tables, subscriber->bpf_client);

    return map ? look_up(map, 0) : NULL;
}

ALWAYS_INLINE struct bpf_subscriber *subscriber_at(struct bpf_dispatch_table *dispatch_table,
                                                   uint32_t index)
{
    return &dispatch_table->subscribers[bounded(index, BPF_SUBSCRIBERS_MAX - 1)];
}

ALWAYS_INLINE struct bpf_slot *slot_at(const struct bpf_dispatch_table *dispatch_table,
                                       uint64_t index)
{
    return (struct bpf_slot *)&dispatch_table->slots[bounded(index, BPF_SUBSCRIBERS_MAX - 1)];
}

/* Fills in `trap` for a subscriber, except for its scratch space. Returns false if the subscriber
 * has left the slot meanwhile. */
ALWAYS_INLINE bool take_subscriber(const struct bpf_subscriber *subscriber, uint32_t slot,
                                   struct trap *trap)
{
    trap->table = table_of(subscriber);
    trap->task = bpf_get_current_task_btf();
    trap->bpf_client = subscriber->bpf_client;
    trap->subscriber_flags = subscriber->flags;
    if (!trap->table || subscriber->slot != slot)
        return false;
    trap->probe = &trap->table->probes[bounded(subscriber->probe, BPF_PROBES_MAX - 1)];
    return true;
}

/* Fills in `trap` for the subscriber at `scratch->next`, and advances that. Returns NULL if the
 * subscriber has left the slot meanwhile. */
ALWAYS_INLINE struct bpf_subscriber *next_subscriber(struct scratch *scratch, struct trap *trap)
{
    struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);

    if (!scratch || !dispatch_table)
        return NULL;

    struct bpf_subscriber *subscriber = subscriber_at(dispatch_table, scratch->next);
    trap->scratch = scratch;
    scratch->next = subscriber->next;
    scratch->is_shared |= scratch->next;
    scratch->hit.probe = subscriber->probe;
    return take_subscriber(subscriber, scratch->slot, trap) ? subscriber : NULL;
}

ALWAYS_INLINE bool is_refused(const struct trap *trap, struct bpf_subscriber *subscriber)
{
    return (trap->subscriber_flags & SUBSCRIBER_GUARDED) &&
           has_lost_access(subscriber, trap->probe);
}

/* Resets the parts of the hit that differ from one subscriber to the next. */
ALWAYS_INLINE void begin_hit(const struct trap *trap, const struct bpf_subscriber *subscriber)
{
    struct scratch *scratch = trap->scratch;
    struct hit_event *hit = &scratch->hit;

    hit->client_tid =
        subscriber->pid_depth ? find_tid(scratch->pid_level + subscriber->pid_depth) : 0;
    hit->flags = scratch->flags & (HIT_THREADED | HIT_KERNEL | HIT_IN_KERNEL);
}

/* Handles the trap for the next subscriber. */
VERIFIED_ONCE int handle_subscriber(struct scratch *scratch)
{
    struct trap trap;
    struct bpf_subscriber *subscriber = next_subscriber(scratch, &trap);

    if (!subscriber || is_refused(&trap, subscriber))
        return 0;

    struct hit_event *hit = &scratch->hit;
    begin_hit(&trap, subscriber);
    /* The time is needed only to detect races, so a single thread's filtered traps go without. */
    if (!hit->event.time && trap.probe->last_trap.tid != hit->tid)
        hit->event.time = bpf_ktime_get_ns();
    if (!trap.probe->state.size) {
        count_run(&trap);
        hit->old = hit->new = (union value){0};
        hit->races = scratch->has_value = 0;
    } else if (!take_access(&trap)) {
        return 0;
    }
    filter_and_report(&trap);
    return 0;
}

/* Whether another thread may trap on the same bytes. A reader of /proc/PID/mem also counts as a
 * user of the address space for a moment, which does no harm. */
ALWAYS_INLINE bool shares_address_space(const struct task_struct *task)
{
    return port.covers_children ? task->mm->mm_users.counter > 1 : task->signal->nr_threads > 1;
}

/* Starts a hit in the scratch space. `registers` is the kernel's pt_regs. `trap->subscriber_flags`
 * may be those of any of the slot's subscribers. */
ALWAYS_INLINE void trap_begin(struct trap *trap, const uint64_t *registers, uint32_t cpu)
{
    struct scratch *scratch = trap->scratch;
    struct hit_event *hit = &scratch->hit;
    const bool may_race =
        shares_address_space(trap->task) || (trap->subscriber_flags & SUBSCRIBER_MACHINE);

#pragma unroll
    for (int i = 0; i < port.trapped_registers; i++)
        hit->registers.value[i] = ((const volatile uint64_t *)registers)[i];
    hit->cpu = cpu;
    hit->syscall = 0;
    hit->address = hit->position = 0;
    hit->event.pid = trap->task->tgid;
    hit->tid = trap->task->pid;
    if (settings.pid_namespace)
        bpf_loop(PID_LEVELS_MAX, match_pid_level, trap, 0);
    hit->event.time = may_race ? bpf_ktime_get_ns() : 0;
    scratch->flags = may_race ? HIT_THREADED : 0;
    scratch->thread_hash = scratch->is_shared = 0;
    scratch->has_exception = scratch->has_value = scratch->has_origin = scratch->has_stack = false;
}

/* Gives the hit the thread's user-mode registers, for an access that the kernel has made. */
ALWAYS_INLINE void take_user_registers(struct scratch *scratch)
{
    bpf_probe_read_kernel(scratch->hit.registers.value, port.trapped_registers * sizeof(uint64_t),
                          (const void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
    scratch->flags |= HIT_KERNEL;
}

/* Starts a hit for the slot whose perf event has run the program. Returns false on failure. */
ALWAYS_INLINE bool slot_trap_begin(struct trap *trap, void *context, const struct slot_event *event)
{
    const uint32_t cpu = bpf_get_smp_processor_id();
    struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    struct scratch *scratch = claim_scratch(cpu, 1);

    if (!dispatch_table || !scratch)
        return false;
    scratch->skips = count_skips(dispatch_table, event);
    scratch->slot = event->cookie.slot;
    scratch->next = slot_at(dispatch_table, event->cookie.slot)->first;
    *trap = (struct trap){.scratch = scratch,
                          .task = bpf_get_current_task_btf(),
                          .subscriber_flags = subscriber_at(dispatch_table, scratch->next)->flags};
    trap_begin(trap, context, cpu);
    return true;
}

/* A uprobe has exactly one subscriber. */
SEC("uprobe")
int on_uprobe(void *context)
{
    const uint32_t cpu = bpf_get_smp_processor_id(), slot = bpf_get_attach_cookie(context);
    struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    struct task_struct *task = bpf_get_current_task_btf();

    if (!dispatch_table ||
        (task->ptrace >> TASK_OPTIONS_SHIFT & TASK_OPTIONS_MASK) == REPEATED_STEP_OPTIONS)
        return 0;

    const uint32_t index = slot_at(dispatch_table, slot)->first;
    struct trap trap = {.scratch = claim_scratch(cpu, SCRATCH_TRIES), .task = task};
    if (!trap.scratch) {
        const struct bpf_subscriber *subscriber = subscriber_at(dispatch_table, index);
        struct bpf_table *table = index ? table_of(subscriber) : NULL;

        if (table)
            add_count(
                &table->probes[bounded(subscriber->probe, BPF_PROBES_MAX - 1)].state.drops.lost, 1);
        return 0;
    }
    trap.scratch->skips = 0;
    trap.scratch->slot = slot;
    trap.scratch->next = index;
    trap_begin(&trap, context, cpu);
    finish_registers(&trap);
    handle_subscriber(trap.scratch);
    trap.scratch->busy = 0;
    return 0;
}
