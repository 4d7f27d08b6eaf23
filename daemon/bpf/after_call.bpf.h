/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the x86 BPF program that compares the watched bytes with their old value after each
 * system call and each io_uring completion.
 *
 * A debug register sees only accesses through the watched address. The kernel writes through its
 * own mapping of the page for process_vm_writev, /proc/PID/mem and writes to a mapped file, a
 * device does the writing for O_DIRECT, and mmap or mremap replace the page. */
#pragma once

#include "daemon/bpf/address_space.bpf.h"
#include "daemon/bpf/open_calls.bpf.h"
#include "daemon/bpf/unexplained_change.bpf.h"

enum { AIO_CONTEXTS_MAX = 1 << 16, THREAD_ID_MASK = 0x3fffffff /* FUTEX_TID_MASK */ };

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

/* This lies on the stack of every call below, of which BPF allows 512 bytes in all. */
struct call_walk {
    struct slot_walk slots;
    struct finished_call call;
    uint64_t aio_completions;
    bool has_forked;
    uint8_t new_file;        /* its enum file_kind, or 0 */
    uint32_t exiting_thread; /* if it is not a call that has ended, but this thread */
    /* These describe the probe that the walk has got to. */
    uint64_t traps;  /* its count from before its bytes were read */
    uint64_t since;  /* see last_trap_before_call() */
    uint32_t effect; /* enum effect_on_probe */
    bool was_absent; /* its page has come back without a fault that we saw */
    bool is_read;    /* it watches reads, and the call has read its bytes */
};

struct trap_wait {
    const struct probe_state *state;
    uint64_t traps, deadline;
};

static long await_trap(uint32_t round __attribute__((unused)), struct trap_wait *wait)
{
    return count_of_traps(wait->state) != wait->traps || bpf_ktime_get_ns() > wait->deadline;
}

/* The bytes differ from their old value, and the call may be the cause. Returns whether the trap of
 * another thread explains the change. */
ALWAYS_INLINE bool is_explained_by_trap(const struct bpf_probe *probe, uint64_t traps)
{
    struct trap_wait wait = {&probe->state, traps, bpf_ktime_get_ns() + TRAP_DELAY_MAX_NS};

    if (may_await_trap(probe, bpf_get_current_task_btf()))
        bpf_loop(TRAP_DELAY_MAX_NS, await_trap, &wait, 0);
    return count_of_traps(&probe->state) != traps || probe->is_within_string;
}

/* Sends a read or a change to the worker, which decides whether the call can have made the change,
 * and applies the filters. `direction` is HIT_READ or HIT_WRITE. */
ALWAYS_INLINE void report_call(struct trap *trap, uint32_t direction, uint64_t traps)
{
    struct probe_state *state = &trap->probe->state;
    struct hit_event *hit = &trap->scratch->hit;

    hit->flags |= direction | HIT_UNTRAPPED;
    filter_value(state, hit, hit->cpu, false, hit->event.time);
    /* A trap came at the same time, and either of the two may have stored its value last. */
    if (__atomic_fetch_or(&state->traps, 0, __ATOMIC_SEQ_CST) != traps + 1)
        state->pending_flags |= HIT_UNCERTAIN;
    trap->probe->copy.reported = false;
    trap->probe->last_trap = (struct accessor){hit->event.time, hit->tid, hit->cpu};
    report(trap, true);
}

/* Whether another thread's hit may have come after the call's write, and before this comparison.
 * If the call has made a single write, and the bytes still show it, none has. */
ALWAYS_INLINE bool may_have_been_overtaken(const struct trap *trap, const struct call_walk *walk,
                                           bool changed)
{
    const struct bpf_probe *probe = trap->probe;
    const bool is_single = walk->effect >= EFFECT_MAY_CHANGE && !(probe->state.flags & PROBE_SPLIT);

    return walk->effect && walk->since != CALL_HAS_TRAPPED && !(changed && is_single) &&
           probe->last_trap.tid != trap->scratch->hit.tid && probe->last_trap.time != walk->since;
}

/* Handles the probe that the walk has reached, whose bytes have changed or were named by the
 * call. */
VERIFIED_ONCE int examine_probe(struct scratch *scratch, const struct call_walk *walk)
{
    struct trap trap = {.scratch = scratch, .task = bpf_get_current_task_btf()};

    if (!scratch || !walk)
        return 0;

    struct hit_event *hit = &scratch->hit;
    trap_begin(&trap, scratch->trapped, bpf_get_smp_processor_id());
    take_user_registers(scratch);
    hit->syscall = walk->call.number;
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
    add_count(&probe->state.races, may_have_been_overtaken(&trap, walk, changed));
    if (probe->state.pending_flags & HIT_NO_OLD) {
        adopt_value(&trap);
    } else if (changed | walk->is_read) {
        begin_hit(&trap, subscriber);
        hit->flags |= walk->effect > EFFECT_UNKNOWN || walk->is_read ? HIT_BY_ARGUMENT : 0;
        hit->flags |= walk->was_absent ? HIT_UNCERTAIN : 0;
        report_call(&trap, walk->is_read ? HIT_READ : HIT_WRITE, walk->traps);
    }
    return 0;
}

enum comparison { BYTES_SAME, BYTES_DIFFER, BYTES_ABSENT };

/* This is a separate function so that its buffer does not add to the stack of the deeper calls. */
VERIFIED_ONCE int compare_bytes(const struct probe_state *state)
{
    union value now = {0};

    if (!state || !read_user(NULL, state->address, &now, bounded(state->size, VALUE_MAX)))
        return BYTES_ABSENT;
    return values_differ(&now, &state->old) ? BYTES_DIFFER : BYTES_SAME;
}

/* The view would not fit on the stack. Without room for it, the bytes count as changed. */
VERIFIED_ONCE int compare_patched_bytes(const struct probe_state *state)
{
    struct scratch *scratch = claim_spare_scratch();

    if (!scratch)
        return BYTES_DIFFER;
    scratch->view = (struct inline_view){0};

    const bool is_read = look_past_patched_stores(state, true, &scratch->view);
    const bool differs = inline_view_shows_change(&scratch->view);
    scratch->busy = 0;
    return !is_read ? BYTES_ABSENT : differs ? BYTES_DIFFER : BYTES_SAME;
}

ALWAYS_INLINE enum comparison compare_probe(const struct bpf_probe *probe)
{
    return has_patched_stores(probe) ? compare_patched_bytes(&probe->state)
                                     : compare_bytes(&probe->state);
}

/* Notes that the bytes' page is absent. Another thread's fault may bring it in meanwhile, and would
 * then have come too early to clear that note, so this looks again. */
ALWAYS_INLINE enum comparison compare_or_note_absence(struct bpf_probe *probe)
{
    const bool was_absent = *(const volatile uint32_t *)&probe->is_absent;
    const enum comparison comparison = compare_probe(probe);

    /* The inline engine's page is absent just after a swap, but has kept its bytes. */
    if (comparison != BYTES_ABSENT || was_absent || has_patched_stores(probe))
        return comparison;
    __atomic_exchange_n(&probe->is_absent, true, __ATOMIC_SEQ_CST);
    return compare_probe(probe);
}

/* Makes the hits that are still held back uncertain, and the next one too. */
ALWAYS_INLINE void doubt_all_hits(struct probe_state *state)
{
    state->pending_flags |= HIT_UNCERTAIN;
    add_count(&state->races, 1);
}

/* The kernel marks each robust mutex that an exiting thread holds, in the word that has its id.
 * Newer kernels have taken the thread's slots away by then. `is_over` says that the marks have been
 * made. */
VERIFIED_ONCE int note_thread_exit(struct probe_state *state, uint32_t thread, bool is_over)
{
    for (int i = 0; state && i < VALUE_WORDS; i++)
        if ((state->old.words[i] & THREAD_ID_MASK) == thread ||
            (state->old.words[i] >> 32 & THREAD_ID_MASK) == thread) {
            state->pending_flags |= HIT_UNCERTAIN;
            add_count(&state->races, is_over);
        }
    return 0;
}

/* Works out what the call's arguments say about the probe's bytes. */
ALWAYS_INLINE void describe_call(struct call_walk *walk, const struct trap *trap)
{
    struct bpf_probe *probe = trap->probe;
    struct probe_state *state = &probe->state;

    walk->since = note_call_exit(probe, key_of_call_exit(trap->task->pid, trap->bpf_client, probe));
    walk->traps = count_of_traps(state);
    walk->effect = find_effect_on_probe(&walk->call, probe);
    walk->is_read = (state->flags & PROBE_READS) && walk->since != CALL_HAS_TRAPPED &&
                    has_read_bytes(&walk->call, state);
    if (walk->new_file)
        note_file_kind(probe, walk->new_file);
    /* The kernel clears this word when the thread ends, whatever it holds. */
    if (covers_probe((uint64_t)trap->task->clear_child_tid, sizeof(int), state) &&
        !(state->flags & PROBE_WRITTEN_UNSEEN))
        __atomic_fetch_or(&state->flags, PROBE_WRITTEN_UNSEEN, __ATOMIC_SEQ_CST);
    if (walk->has_forked && !(probe->alarms & ALARM_FORKED))
        raise_alarm(probe, trap->bpf_client, ALARM_FORKED);
    if (walk->effect == EFFECT_MAY_SHARE) {
        __atomic_fetch_or(&state->flags, PROBE_REMAPPED, __ATOMIC_SEQ_CST);
        raise_alarm(probe, trap->bpf_client, ALARM_REMAPPED);
    }
}

/* This runs at each system call of a watched process, so it seldom takes scratch space.
 * Returns whether it has found something for examine_probe(). */
VERIFIED_ONCE int compare_next_probe(struct call_walk *walk)
{
    struct trap trap;

    if (!walk || !walk_to_next_probe(&walk->slots, false, &trap))
        return false;

    struct bpf_probe *probe = trap.probe;
    struct probe_state *state = &probe->state;
    if (walk->exiting_thread) {
        note_thread_exit(state, walk->exiting_thread, !address_space_of(trap.task));
        return false;
    }
    describe_call(walk, &trap);
    /* Another thread's string instruction has done a part of the bytes, so they tell nothing. */
    if (probe->is_within_string && walk->effect)
        doubt_all_hits(state);
    if (!(state->flags & PROBE_LIVE) || probe->is_within_string)
        return false;

    /* Under a slot for reads, our own read traps once for each byte, which makes a system call a
     * hundred times slower. So the bytes are read only after a call that names them. After anything
     * else that may have written them, the next hit is uncertain. */
    if ((state->flags & PROBE_READS) && !(walk->effect | walk->is_read)) {
        if (walk->call.number < 0 || (state->flags & PROBE_MISSES_CALLS))
            state->pending_flags |= HIT_UNCERTAIN;
        return false;
    }

    const enum comparison comparison = walk->is_read ? BYTES_SAME : compare_or_note_absence(probe);
    if (comparison == BYTES_ABSENT)
        return false;

    const bool is_due = walk->effect | walk->is_read | (state->pending_flags & HIT_NO_OLD);
    if (comparison == BYTES_DIFFER && !is_due && may_await_trap(probe, trap.task) &&
        !may_write_anywhere(&walk->call)) {
        note_change(probe, false);
        return false;
    }

    const bool is_found = comparison == BYTES_DIFFER && !is_explained_by_trap(probe, walk->traps);
    walk->was_absent = probe->is_absent;
    /* Storing the same value would take the cache line away from the threads that hit. */
    if (probe->is_absent)
        probe->is_absent = false;
    if (probe->aio_completions != walk->aio_completions)
        probe->aio_completions = walk->aio_completions;
    return is_found | is_due;
}

/* For a probe that cannot be examined, since every spare scratch space is in use. */
VERIFIED_ONCE int mark_hits_uncertain(const struct slot_walk *walk)
{
    struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    struct trap trap;

    if (!walk || !dispatch_table ||
        !take_subscriber(subscriber_at(dispatch_table, walk->subscriber), walk->slot, &trap))
        return 0;
    doubt_all_hits(&trap.probe->state);
    return 0;
}

/* The two steps are called from here, so that their stacks do not add up. */
static long compare_more(uint32_t round __attribute__((unused)), struct call_walk *walk)
{
    if (compare_next_probe(walk)) {
        struct scratch *scratch = claim_spare_scratch();

        if (scratch) {
            examine_probe(scratch, walk);
            scratch->busy = 0;
        } else {
            mark_hits_uncertain(&walk->slots);
        }
    }
    return walk_is_over(&walk->slots);
}

/* Looks at the file that the call has written to or opened. This is a separate function so that its
 * variables do not add to the stack of the deeper calls. */
VERIFIED_ONCE int examine_file(struct call_walk *walk)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const struct fdtable *own = task->files->fdt;
    const struct descriptors table = {own->fd, own->max_fds};

    if (!walk)
        return 0;
    if (!is_open(&walk->call))
        find_written_file(&walk->call, table, task->mm);
    else if (writes_to_memory(file_at(table, walk->call.result), task->mm))
        walk->new_file = FILE_WRITABLE_MEMORY;
    return 0;
}

/* Before Linux 6.16, an exiting task has left its address space by the time of the tracepoint. It
 * goes on borrowing that one until it is switched out. */
ALWAYS_INLINE uint64_t last_address_space_of(const struct task_struct *task)
{
    const uint64_t own = address_space_of(task) ?: address_space_of(task->group_leader);

    return own ?: task->active_mm->context.ctx_id;
}

/* The broker attaches this to the tracepoints sys_exit, io_uring_complete and sched_process_exit,
 * for as long as some process has a watch. It runs for every process on the machine, and for all
 * but the watched ones it returns after two lookups in the hash table. */
SEC("background")
int on_call_exit(const uint64_t *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    /* The first argument of sys_exit is the thread's registers, and of sched_process_exit the task.
     */
    const bool is_exit = arguments[0] == (uint64_t)task;
    const uint64_t address_space = is_exit ? last_address_space_of(task) : address_space_of(task);

    if (!dispatch_table)
        return 0;

    const uint32_t for_all = first_in_bucket(dispatch_table, address_space, 0);
    const uint32_t for_thread = first_in_bucket(dispatch_table, address_space, task->pid);
    if (!for_all && !for_thread)
        return 0;

    const long registers = bpf_task_pt_regs(task);
    struct call_walk walk = {.slots = {.address_space = address_space, .next_slot = for_all},
                             .call = read_call((const uint64_t *)registers),
                             .aio_completions = uses_aio(task) ? count_aio_completions() : 0};

    if (arguments[0] != (uint64_t)registers)
        walk.call.number = -1;
    if (is_exit)
        walk.exiting_thread = find_tid(task->thread_pid->level);
    if (walk.call.result && (is_write_at_position(&walk.call) || is_open(&walk.call)))
        examine_file(&walk);
    if (walk.call.result && call_is(&walk.call, 425, 425)) /* io_uring_setup */
        walk.new_file = FILE_IO_URING;
    if (walk.call.result && is_clone(&walk.call)) {
        add_count(&dispatch_table->clones[address_space % BPF_ADDRESS_SPACE_COUNTS], 1);
        walk.has_forked = has_copied_memory(&walk.call);
    }
    if (for_all)
        bpf_loop(WALK_STEPS_MAX, compare_more, &walk, 0);
    walk.slots = (struct slot_walk){.address_space = address_space, task->pid, for_thread};
    if (for_thread)
        bpf_loop(WALK_STEPS_MAX, compare_more, &walk, 0);
    return 0;
}
