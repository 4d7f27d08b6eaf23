/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the x86 BPF program that finds the hits which came while another thread was inside a
 * system call that can write the bytes without a trap. The old value of such a hit may be stale.
 *
 * A hook on the entry of each call would slow down the whole machine. Instead, a call is taken to
 * have begun when its thread's previous one returned. A call that returns while the worker still
 * holds the hit back is seen by on_call_exit, and one that lasts longer by on_call_query. */
#pragma once

#include "daemon/bpf/finished_call.bpf.h"
#include "daemon/bpf/threads.bpf.h"

enum {
    TASK_STATE_ASLEEP = 1,       /* TASK_INTERRUPTIBLE */
    TASK_STATES_STOPPED = 4 | 8, /* by a signal, or by a tracer */
};

/* In place of a time: the present call has trapped on the bytes, and so does not go around the
 * slots. */
#define CALL_HAS_TRAPPED UINT64_MAX

ALWAYS_INLINE uint64_t key_of_call_exit(int32_t thread, uint32_t bpf_client,
                                        const struct bpf_probe *probe)
{
    return ((uint64_t)probe->state.watch * BPF_CLIENTS_MAX + bpf_client) << 22 | (uint32_t)thread;
}

ALWAYS_INLINE volatile struct call_exit *call_exit_at(uint64_t key)
{
    struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    const uint64_t index = (key * UINT64_C(0x9e3779b97f4a7c15) >> 32) % BPF_CALL_EXITS;

    return dispatch_table ? &dispatch_table->call_exits[bounded(index, BPF_CALL_EXITS - 1)] : NULL;
}

/* The time of the latest trap that certainly came before the thread's present call, or 0. */
ALWAYS_INLINE uint64_t last_trap_before_call(uint64_t key)
{
    const volatile struct call_exit *entry = call_exit_at(key);
    const uint64_t time = entry ? entry->last_trap : 0;

    return entry && (entry->check ^ time) == key ? time : 0;
}

ALWAYS_INLINE void set_last_trap_before_call(uint64_t key, uint64_t time)
{
    volatile struct call_exit *entry = call_exit_at(key);

    if (!entry)
        return;
    entry->last_trap = time;
    entry->check = time ^ key;
}

/* Notes that the probe's traps so far have come before the thread's next call. Returns what
 * last_trap_before_call() said until now. */
ALWAYS_INLINE uint64_t note_call_exit(const struct bpf_probe *probe, uint64_t key)
{
    const uint64_t before = last_trap_before_call(key);
    uint64_t time = *(const volatile uint64_t *)&probe->last_trap.time;

    /* A trap that is being handled may have yet to read the bytes. */
    if (*(const volatile uint64_t *)&probe->in_flight)
        time = before == CALL_HAS_TRAPPED ? 0 : before;
    if (time != before)
        set_last_trap_before_call(key, time);
    return before;
}

/* Whether a call that has not returned may have written the bytes without a trap. The lists of
 * buffers in another process's memory cannot be read from here, so any list may name the bytes. */
VERIFIED_ONCE int may_be_writing(struct finished_call *call, const struct bpf_probe *probe,
                                 bool is_asleep)
{
    if (!call || !probe)
        return false;
    /* Pipes, sockets and terminals copy through the program's own addresses. A read that goes
     * around those waits uninterruptibly. */
    if (is_asleep && (is_flat_read(call) || is_vector_read(call)))
        return false;
    if (is_vector_read(call) || is_vector_write_to_memory(call) || call->writes_memory_file ||
        call_is(call, 25, 163) || call_is(call, 30, 397)) /* mremap, shmat */
        return true;
    /* The result that it has if it does all that it was asked to: for mmap, the address. */
    call->result = call_is(call, 9, 192) ? call->arguments[0] : call->arguments[2];
    if (call_is(call, 20, 146) || call_is(call, 296, 334) || call_is(call, 328, 379))
        call->result = VECTOR_WRITE_REACH; /* writev, pwritev, pwritev2 */

    const struct call_effect effect = find_call_effect(call);
    return covers_probe(effect.address, effect.size, &probe->state);
}

struct call_search {
    uint64_t address_space, registers_offset;
    uint32_t bpf_client;
    const struct list_head *processes_head, *process_node, *threads_head, *thread_node;
    uint64_t since; /* the result: see `open_call_since` in struct probe_state */
};

/* The probe stays outside the search, since the verifier forgets the pointers in a struct that is
 * passed to a VERIFIED_ONCE function. */
struct call_search_loop {
    struct call_search search;
    const struct bpf_probe *probe;
};

/* Returns whether the list has ended. */
VERIFIED_ONCE int search_next_thread(struct call_search *search, const struct bpf_probe *probe)
{
    uint64_t registers[X86_CS + 1];

    if (!search || !probe)
        return 1;
    search->thread_node = follow(search->thread_node, LINK_NEXT);
    if (!search->thread_node || search->thread_node == search->threads_head)
        return 1;

    const struct task_struct *task =
        CONTAINER(search->thread_node, struct task_struct, thread_node);
    const uint32_t state = BPF_CORE_READ(task, __state);

    /* Outside a call, the registers are those of its last entry into the kernel. An interrupt soon
     * replaces them, and has no call's number. */
    if ((state & TASK_STATES_STOPPED) ||
        bpf_probe_read_kernel(registers, sizeof registers,
                              (const char *)BPF_CORE_READ(task, stack) + search->registers_offset))
        return 0;

    struct finished_call call = read_call(registers);
    if (is_write_at_position(&call)) {
        const struct fdtable *table = BPF_CORE_READ(task, files, fdt);

        find_written_file(
            &call, (struct descriptors){BPF_CORE_READ(table, fd), BPF_CORE_READ(table, max_fds)},
            BPF_CORE_READ(task, mm));
    }
    if (!may_be_writing(&call, probe, state & TASK_STATE_ASLEEP) ||
        BPF_CORE_READ(task, mm, context.ctx_id) != search->address_space)
        return 0;

    const uint64_t since = last_trap_before_call(
        key_of_call_exit(BPF_CORE_READ(task, pid), search->bpf_client, probe));
    if (since < search->since)
        search->since = since;
    return 0;
}

static long search_thread(uint32_t round __attribute__((unused)), struct call_search_loop *loop)
{
    return search_next_thread(&loop->search, loop->probe) != 0;
}

enum { PROCESS_MAY_MATCH = 1, PROCESS_IS_LAST = 2 };

/* The list of processes is a ring, and this goes round it from the broker. */
VERIFIED_ONCE int find_next_process(struct call_search *search)
{
    if (!search)
        return PROCESS_IS_LAST;
    search->process_node = follow(search->process_node, LINK_NEXT);
    if (!search->process_node || search->process_node == search->processes_head)
        return PROCESS_IS_LAST;

    const struct task_struct *leader = CONTAINER(search->process_node, struct task_struct, tasks);
    const struct mm_struct *memory = BPF_CORE_READ(leader, mm);

    /* A main thread that has exited has no address space, but its process may live on. */
    if (memory && BPF_CORE_READ(memory, context.ctx_id) != search->address_space)
        return 0;

    const struct signal_struct *process = BPF_CORE_READ(leader, signal);
    const int32_t threads = BPF_CORE_READ(process, nr_threads);
    if (!memory && threads == 1)
        return 0;

    const bool is_only_user = memory && BPF_CORE_READ(memory, mm_users.counter) == threads;
    search->thread_node = search->threads_head = &process->thread_head;
    return PROCESS_MAY_MATCH | (is_only_user ? PROCESS_IS_LAST : 0);
}

static long search_process(uint32_t round __attribute__((unused)), struct call_search_loop *loop)
{
    const int found = find_next_process(&loop->search);

    if (found & PROCESS_MAY_MATCH)
        bpf_loop(LIST_WALK_MAX, search_thread, loop, 0);
    return found & PROCESS_IS_LAST ? 1 : 0;
}

/* Sets `calls_seen_at` and `open_call_since` for the probe of the subscriber whose index is the
 * argument. The broker runs it with BPF_PROG_TEST_RUN, under the RCU read lock. */
SEC("background")
int on_call_query(const uint64_t *arguments)
{
    const struct task_struct *broker = (const void *)bpf_get_current_task();
    struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    const uint32_t index = arguments[0];
    struct trap trap;

    if (!dispatch_table)
        return 0;

    const struct bpf_subscriber *subscriber = subscriber_at(dispatch_table, index);
    if (!take_subscriber(subscriber, subscriber->slot, &trap))
        return 0;

    const struct list_head *own = &BPF_CORE_READ(broker, group_leader)->tasks;
    struct call_search_loop loop = {
        .probe = trap.probe,
        .search = {.address_space = slot_at(dispatch_table, subscriber->slot)->address_space,
                   .registers_offset = find_registers_offset(),
                   .bpf_client = trap.bpf_client,
                   .processes_head = own,
                   .process_node = own,
                   .since = UINT64_MAX}};
    trap.probe->state.calls_seen_at = bpf_ktime_get_ns();
    if (loop.search.address_space && !(trap.subscriber_flags & SUBSCRIBER_REFUSED))
        bpf_loop(LIST_WALK_MAX, search_process, &loop, 0);
    trap.probe->state.open_call_since = loop.search.since;
    return 0;
}
