/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The BPF program for arm64. A slot traps before the access, and the kernel then steps the
 * instruction with every slot switched off. So `on_slot` only notes the access. `after_step` runs
 * in the kernel function that switches the slots back on: it reads the new value, and reports the
 * hit.
 *
 * If one instruction touches several slots, the kernel names only one, and sometimes a wrong one.
 * So the subscribers of all the process's slots get the trap, and the worker decodes the
 * instruction where that leaves doubt. The kernel's own accesses never trap, so `after_call` looks
 * for changes. */
#include "arch/arm64/trap.h"
#include "daemon/bpf/crash.bpf.h"
#include "daemon/bpf/missed_writes.bpf.h"
#include "daemon/bpf/threads.bpf.h"

enum { TASK_EVENTS_MAX = 256, RING_SUBSCRIBERS_MAX = 16 * BPF_SLOT_SUBSCRIBERS_MAX, TAG_BITS = 8 };

static const struct port port = {
    .trapped_registers = ARM64_TPIDR, .known_registers = ARM64_TPIDR + 1, .needs_code = true};

struct stepping_thread {
    struct access_step step;
    uint64_t registers[ARM64_TPIDR]; /* before the instruction */
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct stepping_thread);
} threads SEC(".maps");

ALWAYS_INLINE bool has_entered_clone(const void *user_registers)
{
    enum { SYSCALL_CLONE = 220 };
    const int32_t number = BPF_CORE_READ((const struct pt_regs *)user_registers, syscallno);

    return number == SYSCALL_CLONE || number == SYSCALL_CLONE3 || number == SYSCALL_CLONE_32_BIT;
}

ALWAYS_INLINE void finish_registers(const struct trap *trap)
{
    struct registers *registers = &trap->scratch->hit.registers;
    /* The kernel saves it at a context switch, so it is 0 from an exec until the next switch. */
    const uint64_t thread_pointer = trap->task->thread.uw.tp_value;

    registers->value[ARM64_TPIDR] = thread_pointer;
    registers->known = REGISTER_BIT(ARM64_TPIDR + (thread_pointer != 0)) - 1;
    trap->scratch->position = (struct position){.pc = registers->value[ARM64_PC],
                                                .sp = registers->value[ARM64_SP],
                                                .thread_pointer = thread_pointer,
                                                .signal_sp_offset = ARM64_SIGNAL_SP_OFFSET};
}

ALWAYS_INLINE bool read_old_signal_frame(struct scratch *scratch __attribute__((unused)),
                                         uint64_t at __attribute__((unused)),
                                         uint64_t word __attribute__((unused)))
{
    return false;
}

/* Starts a walk over the subscribers of every slot in the group. Returns false if the slot has been
 * freed meanwhile. */
ALWAYS_INLINE bool start_group_walk(struct scratch *scratch)
{
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);

    if (!dispatch_table || !is_in_group(scratch->step.slot, scratch->step.group))
        return false;
    scratch->slot = scratch->step.slot;
    scratch->next = slot_at(dispatch_table, scratch->slot)->first;
    scratch->exception++;
    return true;
}

VERIFIED_ONCE int ends_group_walk(struct scratch *scratch)
{
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);

    if (!scratch || !dispatch_table)
        return true;
    if (scratch->next)
        return false;
    scratch->slot = slot_at(dispatch_table, scratch->slot)->sibling;
    scratch->next = slot_at(dispatch_table, scratch->slot)->first;
    return scratch->slot == scratch->step.slot ||
           slot_at(dispatch_table, scratch->slot)->group != scratch->step.group;
}

ALWAYS_INLINE bool is_reported_slot(const struct trap *trap)
{
    return trap->scratch->slot == trap->scratch->step.slot;
}

ALWAYS_INLINE uint64_t distance_to_probe(const struct trap *trap)
{
    const struct probe_state *state = &trap->probe->state;
    const uint64_t address = trap->scratch->step.address;

    if (address < state->address)
        return state->address - address;
    return address - state->address < state->size ? 0 : address - state->address - state->size + 1;
}

/* Whether the instruction may touch the probe's bytes. It is true only once for each probe and
 * trap. */
VERIFIED_ONCE int may_be_touched(struct scratch *scratch, struct bpf_probe *probe)
{
    const struct trap trap = {.scratch = scratch, .probe = probe};

    return scratch && probe && (!probe->tid || probe->tid == scratch->hit.tid) &&
           (is_reported_slot(&trap) ||
            distance_to_probe(&trap) < arm64_reach(scratch->step.code)) &&
           !((probe->state.flags & PROBE_SPLIT) && is_repeat_of_exception(&trap));
}

/* Notes the access for the next subscriber. If `step.is_open` is false, the kernel had no memory to
 * remember the step, so its end will not be seen and the hit is lost. */
VERIFIED_ONCE int prepare_subscriber(struct scratch *scratch, bool is_first_slot)
{
    struct trap trap;
    struct bpf_subscriber *subscriber = next_subscriber(scratch, &trap);

    if (!subscriber || is_refused(&trap, subscriber))
        return 0;
    if (is_reported_slot(&trap))
        count_run(&trap);
    if (!is_first_slot || !may_be_touched(scratch, trap.probe))
        return 0;
    if (scratch->step.is_open) {
        add_count(&trap.probe->open_steps, 1);
        /* A change at this point is either a missed write, or that of another thread's step. */
        refresh_old_value(&trap);
    } else {
        add_count(&trap.probe->state.drops.lost, is_reported_slot(&trap));
    }
    return 0;
}

static long prepare_more(uint32_t round __attribute__((unused)), struct trap *trap)
{
    prepare_subscriber(trap->scratch, true);
    return ends_group_walk(trap->scratch) != 0;
}

static long count_more(uint32_t round __attribute__((unused)), struct trap *trap)
{
    prepare_subscriber(trap->scratch, false);
    return !trap->scratch->next;
}

SEC("perf_event")
int on_slot(struct bpf_perf_event_data_kern *context)
{
    const struct perf_event *event = BPF_CORE_READ(context, event);
    const struct slot_event slot_event = read_slot_event(context);
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    struct trap trap;

    if (!dispatch_table || !slot_trap_begin(&trap, context, &slot_event))
        return 0;

    struct scratch *scratch = trap.scratch;
    struct stepping_thread *thread =
        bpf_task_storage_get(&threads, trap.task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    scratch->step = (struct access_step){
        .address = BPF_CORE_READ(event, hw.info.trigger) << TAG_BITS >> TAG_BITS,
        .slot = scratch->slot,
        .group = slot_at(dispatch_table, scratch->slot)->group,
        .is_open = thread != NULL};
    /* This runs once for each slot that contains the accessed byte. */
    if (thread && thread->step.is_open) {
        bpf_loop(BPF_SLOT_SUBSCRIBERS_MAX, count_more, &trap, 0);
        return 0;
    }
    read_user(NULL, scratch->hit.registers.value[ARM64_PC], &scratch->step.code, ARM64_INSN_SIZE);
    if (thread) {
        thread->step = scratch->step;
        __builtin_memcpy(thread->registers, scratch->hit.registers.value, sizeof thread->registers);
    }
    if (start_group_walk(scratch))
        bpf_loop(RING_SUBSCRIBERS_MAX, prepare_more, &trap, 0);
    return 0;
}

/* Handles a trap on an exclusive load or store. Returning from the trap has cleared the
 * reservation, so the atomic sequence fails and restarts until the worker moves the watch to
 * ptrace. Returns true only for the first load: the repeats are caused by us. */
ALWAYS_INLINE bool take_exclusive(const struct trap *trap)
{
    const bool is_first = !(trap->probe->alarms & ALARM_EXCLUSIVE);

    if (is_first)
        raise_alarm(trap->probe, trap->bpf_client, ALARM_EXCLUSIVE);
    /* The worker may be waiting for this very sequence to be stepped. */
    if (trap->probe->is_traced && trap->task->ptrace)
        bpf_send_signal_thread(SIGNAL_STOP);
    return is_first && !arm64_is_exclusive_store(trap->scratch->step.code);
}

/* Whether the stepped instruction has made its access. If not, the trap is counted as merged. */
VERIFIED_ONCE int has_run(struct scratch *scratch, struct bpf_probe *probe, uint32_t bpf_client)
{
    const struct trap trap = {.scratch = scratch,
                              .probe = probe,
                              .task = bpf_get_current_task_btf(),
                              .bpf_client = bpf_client};

    if (!scratch || !probe)
        return false;
    /* A probe that was armed during the step has not counted it. */
    if (probe->open_steps)
        add_count(&probe->open_steps, -1);
    if (scratch->step.is_open && (!arm64_is_exclusive(scratch->step.code) ||
                                  !is_reported_slot(&trap) || take_exclusive(&trap)))
        return true;
    add_count(&probe->state.drops.merged,
              is_reported_slot(&trap) && (probe->state.flags & PROBE_LIVE));
    return false;
}

/* Whether the bytes have changed while no thread was being stepped through an access to them. */
VERIFIED_ONCE int has_missed_write(struct scratch *scratch, struct bpf_probe *probe)
{
    if (!scratch || !probe || !is_in_group(scratch->slot, scratch->step.group))
        return false;

    const uint64_t runs = __atomic_fetch_or(&probe->runs, 0, __ATOMIC_SEQ_CST);
    scratch->has_value = false;
    return !probe->open_steps && !probe->state.pending_flags && has_changed(scratch, probe) &&
           runs == __atomic_fetch_or(&probe->runs, 0, __ATOMIC_SEQ_CST);
}

ALWAYS_INLINE bool take_access(struct trap *trap)
{
    struct bpf_probe *probe = trap->probe;
    struct scratch *scratch = trap->scratch;
    struct hit_event *hit = &scratch->hit;

    if (!may_be_touched(scratch, probe))
        return false;
    if (scratch->flags & HIT_KERNEL) {
        if (!has_missed_write(scratch, probe))
            return false;
    } else if (!has_run(scratch, probe, trap->bpf_client)) {
        return false;
    } else if (is_reported_slot(trap) && !distance_to_probe(trap)) {
        hit->flags |= HIT_EXACT;
    } else {
        hit->flags |= HIT_EXACT | HIT_NEARBY | (is_reported_slot(trap) ? 0 : HIT_OTHER_SLOT);
    }
    /* These bytes were most likely not touched, so their being unchanged does not suggest a
     * race. */
    if ((hit->flags & HIT_NEARBY) && !has_changed(scratch, probe)) {
        value_copy(&hit->old, &hit->new);
        hit->flags |= probe->state.pending_flags | (scratch->flags & HIT_NO_NEW);
        hit->races = probe->state.races;
    } else {
        read_value(trap);
    }
    return true;
}

static long handle_more(uint32_t round __attribute__((unused)), struct trap *trap)
{
    handle_subscriber(trap->scratch);
    return ends_group_walk(trap->scratch) != 0;
}

/* Walks the thread's perf events from `scratch->cursor` to `scratch->end`, in search of one of our
 * slots. Only a privileged process can attach a program to an event, so nobody can forge its
 * index. */
static long find_own_slot(uint32_t round __attribute__((unused)), struct trap *trap)
{
    struct scratch *scratch = trap->scratch;
    const struct list_head *last = (const void *)scratch->cursor;
    const struct list_head *entry = BPF_CORE_READ(last, next);
    const struct perf_event *event =
        (const void *)((const char *)entry - bpf_core_field_offset(struct perf_event, event_entry));

    scratch->cursor = (uint64_t)entry;
    if (scratch->cursor == scratch->end)
        return 1;
    if (BPF_CORE_READ(event, prog))
        scratch->step.slot = BPF_CORE_READ(event, attr.sig_data);
    return scratch->step.slot != 0;
}

ALWAYS_INLINE void handle_group(struct trap *trap)
{
    finish_registers(trap);
    if (start_group_walk(trap->scratch))
        bpf_loop(RING_SUBSCRIBERS_MAX, handle_more, trap, 0);
}

/* The broker chooses the kernel function, whose name has changed over time. It runs with interrupts
 * off, after every single step. */
SEC("fentry")
int after_step(const uint64_t *arguments)
{
    const struct pt_regs *now = (const struct pt_regs *)arguments[0];
    const uint32_t cpu = bpf_get_smp_processor_id();
    struct trap trap = {.scratch = claim_scratch(cpu, 1), .task = bpf_get_current_task_btf()};
    struct stepping_thread *thread = bpf_task_storage_get(&threads, trap.task, NULL, 0);

    if (!trap.scratch || !thread || !thread->step.is_open || (now->pstate & ARM64_EXCEPTION_LEVEL))
        return 0;
    trap_begin(&trap, thread->registers, cpu);
    trap.scratch->step = thread->step;
    /* If a signal's handler was entered instead, the access traps again later. */
    trap.scratch->step.is_open = now->pc == thread->registers[ARM64_PC] + ARM64_INSN_SIZE;
    thread->step.is_open = false;
    handle_group(&trap);
    return 0;
}

/* Runs after the system calls of every process, and returns at once for those without perf events.
 * The worker checks whether the call can have made a change that this finds. */
SEC("tp_btf/sys_exit")
int after_call(const uint64_t *arguments)
{
    const struct pt_regs *user = (const struct pt_regs *)arguments[0];
    struct trap trap = {.task = bpf_get_current_task_btf()};
    const struct perf_event_context *events = trap.task->perf_event_ctxp;

    if (!events || user->syscallno < 0)
        return 0;

    const uint32_t cpu = bpf_get_smp_processor_id();
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    struct scratch *scratch = trap.scratch = claim_scratch(cpu, 1);
    if (!scratch || !dispatch_table)
        return 0;
    scratch->step = (struct access_step){0};
    scratch->cursor = scratch->end = (uint64_t)&events->event_list;
    bpf_loop(TASK_EVENTS_MAX, find_own_slot, &trap, 0);
    if (!scratch->step.slot)
        return 0;
    scratch->step.group = slot_at(dispatch_table, scratch->step.slot)->group;
    trap_begin(&trap, scratch->trapped, cpu);
    take_user_registers(scratch);
    scratch->hit.syscall = user->syscallno;
    scratch->hit.address = user->orig_x0;
    handle_group(&trap);
    return 0;
}

VERIFIED_ONCE int warn_subscriber(struct scratch *scratch)
{
    struct trap trap;

    if (next_subscriber(scratch, &trap) && !(trap.subscriber_flags & SUBSCRIBER_REFUSED))
        raise_alarm(trap.probe, trap.bpf_client, ALARM_STEP_CANCELLED);
    return 0;
}

static long warn_more(uint32_t round __attribute__((unused)), struct trap *trap)
{
    warn_subscriber(trap->scratch);
    return ends_group_walk(trap->scratch) != 0;
}

/* A tracer that resumes the thread in the middle of the step cancels the step, and the kernel then
 * never switches that thread's slots back on. This warns the clients. Our own workers finish the
 * step first. */
SEC("fentry/user_disable_single_step")
int on_step_cancelled(const uint64_t *arguments)
{
    struct stepping_thread *thread = bpf_task_storage_get(&threads, (void *)arguments[0], NULL, 0);

    if (!thread || !thread->step.is_open)
        return 0;

    /* The tracer can be preempted here. */
    struct trap trap = {.scratch = claim_spare_scratch()};
    if (!trap.scratch)
        return 0;
    trap.scratch->step = thread->step;
    thread->step.is_open = false;
    if (start_group_walk(trap.scratch))
        bpf_loop(RING_SUBSCRIBERS_MAX, warn_more, &trap, 0);
    trap.scratch->busy = 0;
    return 0;
}
