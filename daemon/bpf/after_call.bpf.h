/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the x86 BPF program that compares the watched bytes with their old value after each
 * system call and each io_uring completion.
 *
 * A debug register sees only accesses through the watched address. The kernel writes through its
 * own mapping of the page for process_vm_writev, /proc/PID/mem and writes to a mapped file, a
 * device does the writing for O_DIRECT, and mmap or mremap replace the page. */
#pragma once

#include "arch/x86/trap.h"
#include "daemon/bpf/address_space.bpf.h"

enum {
    I386_CODE_SEGMENT = 0x23,
    MAP_FLAG_SHARED = 1,
    AIO_CONTEXTS_MAX = 1 << 16,
    /* How long to wait for the trap of another thread that has just written the bytes. It takes a
     * few microseconds, unless a hypervisor pauses that CPU. */
    TRAP_DELAY_MAX_NS = 200000,
};

struct aio_sum {
    struct kioctx *const *contexts;
    uint64_t tails;
};

static long add_aio_tail(uint32_t index, struct aio_sum *sum)
{
    const struct kioctx *context = NULL;

    bpf_probe_read_kernel(&context, sizeof(void *), &sum->contexts[index]);
    sum->tails += BPF_CORE_READ(context, tail);
    return 0;
}

/* A number that changes whenever a request from io_submit completes. The program can learn of that
 * from a ring in its own memory, without a system call, and no tracepoint tells of it. */
VERIFIED_ONCE uint64_t count_aio_completions(void)
{
    const struct task_struct *task = bpf_get_current_task_btf();

    if (!bpf_core_field_exists(task->mm->ioctx_table))
        return 0;

    const struct kioctx_table *contexts = BPF_CORE_READ(task, mm, ioctx_table);
    struct aio_sum sum = {.contexts = &contexts->table[0]};
    bpf_loop(bounded(BPF_CORE_READ(contexts, nr), AIO_CONTEXTS_MAX), add_aio_tail, &sum, 0);
    return sum.tails;
}

ALWAYS_INLINE bool uses_aio(const struct task_struct *task)
{
    return bpf_core_field_exists(task->mm->ioctx_table) && task->mm->ioctx_table;
}

/* The memory that a system call has written or replaced, for the calls that can do so unseen. */
struct call_effect {
    uint64_t address, size;
    uint64_t may_share; /* it has mapped memory there that other mappings may lead to as well */
};

/* Each call has one number on x86-64, and another on i386. */
ALWAYS_INLINE struct call_effect find_call_effect(const uint64_t *registers, uint64_t result)
{
    const bool is_i386 = *(const uint16_t *)&registers[X86_CS] == I386_CODE_SEGMENT;
    const volatile uint64_t *saved = registers;
    const uint64_t number = saved[X86_ORIG_RAX], third = saved[X86_RDX];
    const uint64_t rcx = saved[X86_RCX], rsi = saved[X86_RSI], r10 = saved[X86_R10];
    const uint64_t rbx = saved[X86_RBX], rdi = saved[X86_RDI], first = is_i386 ? rbx : rdi;
    const uint64_t second = is_i386 ? rcx : rsi, fourth = is_i386 ? rsi : r10;

    if ((int64_t)result <= 0)
        return (struct call_effect){0};
    if (number == (is_i386 ? 3 : 0) || number == (is_i386 ? 180 : 17)) /* read, pread64 */
        return (struct call_effect){second, result, false};
    if (number == (is_i386 ? 181 : 18)) /* pwrite64, if its file is /proc/PID/mem */
        return (struct call_effect){fourth, result, false};
    if (number == (is_i386 ? 348 : 311)) /* process_vm_writev */
        return (struct call_effect){0, UINT64_MAX, false};
    if (number == (is_i386 ? 192 : 9)) /* mmap */
        return (struct call_effect){result, second + PAGE - 1, fourth & MAP_FLAG_SHARED};
    if (number == (is_i386 ? 163 : 25)) { /* mremap */
        const uint64_t kept = result == first ? second : 0;

        return (struct call_effect){result + kept, third > kept ? third - kept + PAGE - 1 : 0,
                                    true};
    }
    if (number == (is_i386 ? 397 : 30)) /* shmat, whose arguments do not give the size */
        return (struct call_effect){result, -result, true};
    return (struct call_effect){0};
}

struct call_walk {
    struct slot_walk slots;
    struct call_effect effect;
    uint64_t aio_completions;
    uint64_t is_call; /* otherwise an io_uring request has completed */
    /* These describe the probe that the walk has got to. */
    uint64_t traps;       /* its count from before its bytes were read */
    uint64_t is_affected; /* `effect` overlaps its bytes */
};

struct trap_wait {
    const struct probe_state *state;
    uint64_t traps, deadline;
};

static long await_trap(uint32_t round __attribute__((unused)), struct trap_wait *wait)
{
    return *(const volatile uint64_t *)&wait->state->traps != wait->traps ||
           bpf_ktime_get_ns() > wait->deadline;
}

/* The bytes differ from their old value. Returns whether the trap of another thread explains that.
 * `traps` is the count from before they were read. */
ALWAYS_INLINE bool is_explained_by_trap(const struct bpf_probe *probe, uint64_t traps)
{
    struct trap_wait wait = {&probe->state, traps, bpf_ktime_get_ns() + TRAP_DELAY_MAX_NS};

    if (shares_address_space(bpf_get_current_task_btf()))
        bpf_loop(TRAP_DELAY_MAX_NS, await_trap, &wait, 0);
    return *(const volatile uint64_t *)&probe->state.traps != traps || probe->is_within_string;
}

/* Sends the change to the worker, which finds out whether the call can have made it, and applies
 * the filters. */
ALWAYS_INLINE void report_change(struct trap *trap, uint64_t traps)
{
    struct probe_state *state = &trap->probe->state;
    struct hit_event *hit = &trap->scratch->hit;

    hit->flags |= HIT_WRITE | HIT_UNTRAPPED | (trap->probe->is_absent ? HIT_UNCERTAIN : 0);
    filter_value(state, hit, hit->cpu, false, hit->event.time);
    /* A trap came at the same time, and either of the two may have stored its value last. */
    if (__atomic_fetch_or(&state->traps, 0, __ATOMIC_SEQ_CST) != traps + 1)
        state->pending_flags |= HIT_UNCERTAIN;
    trap->probe->copy.reported = false;
    report(trap);
}

/* For the probe that the walk has got to, whose bytes have changed or were named by the call. */
VERIFIED_ONCE int examine_probe(struct scratch *scratch, const struct call_walk *walk)
{
    struct trap trap = {.scratch = scratch, .task = bpf_get_current_task_btf()};

    if (!scratch || !walk)
        return 0;

    struct hit_event *hit = &scratch->hit;
    trap_begin(&trap, scratch->trapped, bpf_get_smp_processor_id());
    take_user_registers(scratch);
    hit->syscall = walk->is_call ? (int32_t)hit->registers.value[X86_ORIG_RAX] : -1;
    hit->event.time = bpf_ktime_get_ns();
    finish_registers(&trap);
    scratch->slot = walk->slots.slot;
    scratch->next = walk->slots.subscriber;
    scratch->flags |= is_in_child(walk->slots.process, trap.task) * HIT_BY_CHILD;

    const struct bpf_subscriber *subscriber = next_subscriber(scratch, &trap);
    if (!subscriber || !is_in_group(walk->slots.slot, walk->slots.group))
        return 0;

    struct bpf_probe *probe = trap.probe;
    const bool changed = has_changed(scratch, probe) && probe->state.traps == walk->traps;
    if (probe->state.pending_flags & HIT_NO_OLD) {
        adopt_value(&trap);
    } else if (changed) {
        begin_hit(&trap, subscriber);
        report_change(&trap, walk->traps);
    } else if (walk->is_affected && probe->last_trap.tid != hit->tid &&
               hit->event.time - probe->last_trap.time < RACE_WINDOW_NS) {
        /* Another thread's hit may have come between the call's write and this comparison. */
        add_count(&probe->state.races, 1);
    }
    return 0;
}

/* This runs at each system call of a watched process, so it takes no scratch space until it has
 * found something. */
VERIFIED_ONCE int compare_next_probe(struct call_walk *walk)
{
    struct trap trap;
    union value now = {0};

    if (!walk || !walk_to_next_probe(&walk->slots, false, &trap))
        return 0;

    struct bpf_probe *probe = trap.probe;
    struct probe_state *state = &probe->state;
    walk->traps = *(const volatile uint64_t *)&state->traps;
    walk->is_affected = state->address + state->size > walk->effect.address &&
                        state->address < walk->effect.address + walk->effect.size;
    if (walk->is_affected && walk->effect.may_share) {
        __atomic_fetch_or(&state->flags, PROBE_SHARED, __ATOMIC_SEQ_CST);
        raise_alarm(probe, trap.bpf_client, ALARM_REMAPPED);
    }
    if (!(state->flags & PROBE_LIVE) || probe->is_within_string)
        return 0;
    if (!read_user(NULL, state->address, &now, bounded(state->size, VALUE_MAX))) {
        probe->is_absent = true;
        return 0;
    }
    if ((values_differ(&now, &state->old) && !is_explained_by_trap(probe, walk->traps)) ||
        (walk->is_affected | (state->pending_flags & HIT_NO_OLD))) {
        struct scratch *scratch = claim_spare_scratch();

        if (scratch) {
            examine_probe(scratch, walk);
            scratch->busy = 0;
        } else {
            state->pending_flags |= HIT_UNCERTAIN;
        }
    }
    /* Storing the same value would take the cache line away from the threads that hit. */
    if (probe->is_absent)
        probe->is_absent = false;
    if (probe->aio_completions != walk->aio_completions)
        probe->aio_completions = walk->aio_completions;
    return 0;
}

static long compare_more(uint32_t round __attribute__((unused)), struct call_walk *walk)
{
    compare_next_probe(walk);
    return walk_is_over(&walk->slots);
}

/* `thread` selects the slots, as in struct slot_walk. */
VERIFIED_ONCE int compare_probes(uint32_t first_slot, int32_t thread, uint64_t is_call,
                                 uint64_t result)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct call_walk walk = {
        .slots = {.address_space = address_space_of(task), thread, .next_slot = first_slot},
        .effect = find_call_effect((const uint64_t *)bpf_task_pt_regs(task), is_call ? result : 0),
        .aio_completions = uses_aio(task) ? count_aio_completions() : 0,
        .is_call = is_call};

    bpf_loop(WALK_STEPS_MAX, compare_more, &walk, 0);
    return 0;
}

/* The broker attaches this to the tracepoints sys_exit and io_uring_complete, for as long as some
 * process has a watch. It runs for every process on the machine, and for all but the watched ones
 * it ends after two loads from the board. */
SEC("raw_tp")
int on_call_exit(const uint64_t *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct bpf_dispatch_table *all = look_up(&dispatch, 0);
    const uint64_t address_space = address_space_of(task);

    if (!all)
        return 0;

    const uint32_t for_all = first_in_bucket(all, address_space, 0);
    const uint32_t for_thread = first_in_bucket(all, address_space, task->pid);
    if (!for_all && !for_thread)
        return 0;

    /* The arguments of sys_exit are the thread's registers and the call's result. */
    const bool is_call = arguments[0] == (uint64_t)bpf_task_pt_regs(task);
    if (for_all)
        compare_probes(for_all, 0, is_call, arguments[1]);
    if (for_thread)
        compare_probes(for_thread, task->pid, is_call, arguments[1]);
    return 0;
}
