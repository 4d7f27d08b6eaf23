/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the BPF program that records a crash of a watched process, which need not be traced.
 * It runs when the kernel delivers a signal, so it adds nothing to the cost of a hit. */
#pragma once

#include "daemon/bpf/dispatch.bpf.h"

/* The start of the kernel's siginfo, on a 64-bit machine. */
struct signal_info {
    int32_t signal, error, code, padding;
    uint64_t detail;
};

/* A search for any slot of the crashing process. */
struct slot_search {
    struct slot_owner owner;
    uint32_t is_found;
};

struct crash_walk {
    struct scratch *scratch;
    struct slot_owner owner;
};

struct message_search {
    struct scratch *scratch;
    uint64_t page, candidates;
    uint64_t variable, message; /* the results */
};

/* The page that is being searched lies in the part of the scratch space that the stack will use. */
static long examine_word(uint32_t index, struct message_search *search)
{
    const uint64_t *words = (const uint64_t *)search->scratch->hit.stack_bytes;
    const uint64_t word = words[bounded(index, PAGE / sizeof word - 1)];
    struct message_head head;

    if (!may_point_to_message(word))
        return 0;
    if (++search->candidates > MESSAGE_CANDIDATES_MAX)
        return 1;
    if (!read_user(NULL, word, &head, sizeof head) || !is_message_head(&head))
        return 0;
    search->variable = search->page + index * sizeof word;
    search->message = word;
    return 1;
}

static long search_page(uint32_t round __attribute__((unused)), struct message_search *search)
{
    if (read_user(NULL, search->page, search->scratch->hit.stack_bytes, PAGE))
        bpf_loop(PAGE / sizeof(uint64_t), examine_word, search, 0);
    search->page += PAGE;
    return search->variable || search->candidates > MESSAGE_CANDIDATES_MAX;
}

ALWAYS_INLINE struct crash_details *details_of(struct scratch *scratch)
{
    return (void *)&scratch->hit.stack_bytes[bounded(event_padded(scratch->used), HIT_STACK_MAX)];
}

/* Copies the stack, and after it the cause and glibc's message.
 *
 * glibc puts that message in a mapping of its own, which starts with its size, and points
 * `__abort_msg` at it. Nobody knows that variable's address here, since libc may have been loaded
 * after the watch was armed. But the pc of an abort is in libc's code, and libc's variables follow
 * that. So this takes the first word after the pc that points to such a mapping, and the client
 * checks it against the symbol. */
VERIFIED_ONCE int gather_crash(struct scratch *scratch, const struct signal_cause *cause)
{
    if (!scratch || !cause)
        return 0;

    /* Linux 6.1 verifies one round of a loop. If the count started from a constant, it would take
     * the check of its limit for dead code. */
    struct message_search search = {.scratch = scratch,
                                    .page = scratch->position.pc & -PAGE,
                                    .candidates = scratch->zeros.words[0]};
    if (cause->signal == SIGNAL_ABORT && !scratch->position.is_narrow)
        bpf_loop(MESSAGE_SEARCH_PAGES, search_page, &search, 0);
    scratch->stack_gap = 0;
    gather_stack(scratch, CRASH_STACK_MAX);

    struct crash_details *details = details_of(scratch);
    details->cause = *cause;
    details->message_variable = search.variable;
    details->message_address = search.message;
    /* A read that fails fills the buffer with zeros. */
    read_user(NULL, search.message, details->message, sizeof details->message);
    scratch->hit.event.size = sizeof scratch->hit + event_padded(scratch->used) + sizeof *details;
    return 0;
}

/* The scratch space may hold parts of another client's hit, so every field is set. */
VERIFIED_ONCE int begin_crash(struct scratch *scratch)
{
    struct trap trap = {.scratch = scratch, .task = bpf_get_current_task_btf()};

    if (!scratch)
        return 0;

    struct hit_event *hit = &scratch->hit;
    trap_begin(&trap, scratch->trapped, bpf_get_smp_processor_id());
    take_user_registers(scratch);
    finish_registers(&trap);
    hit->flags = 0;
    note_origin(&trap);
    hit->old = hit->new = (union value){0};
    hit->drops = (struct drop_counts){0};
    hit->address = hit->size = hit->races = 0;
    return 0;
}

/* Sends the record to the next subscriber's client, unless that has it already. */
VERIFIED_ONCE int tell_of_crash(struct scratch *scratch)
{
    struct trap trap;
    struct bpf_subscriber *subscriber = next_subscriber(scratch, &trap);

    if (!subscriber || is_refused(&trap, subscriber))
        return 0;

    struct hit_event *hit = &scratch->hit;
    void *ring = look_up(&rings, trap.bpf_client);
    if (!ring || trap.table->last_crash == hit->event.time)
        return 0;
    trap.table->last_crash = hit->event.time;
    begin_hit(&trap, subscriber);
    hit->flags = HIT_CRASH | (scratch->flags & (HIT_CODE_BEFORE | HIT_CODE_AFTER));
    send_from_scratch(scratch, ring, hit->event.size - sizeof *hit, BPF_RB_FORCE_WAKEUP);
    return 0;
}

static long tell_more(uint32_t round __attribute__((unused)), struct crash_walk *walk)
{
    tell_of_crash(walk->scratch);
    return !walk->scratch->next;
}

struct pid_search {
    const struct pid *pid;
    int32_t found;
};

static long match_namespace(uint32_t level, struct pid_search *search)
{
    const struct upid *number = number_at(search->pid, level);

    if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
        search->found = BPF_CORE_READ(number, nr);
    return search->found != 0;
}

/* The thread's id in the broker's pid namespace, or 0 if it has none there. */
ALWAYS_INLINE int32_t own_number(const struct task_struct *task)
{
    if (!settings.pid_namespace)
        return BPF_CORE_READ(task, pid);

    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct pid_search search = {.pid = pid};
    bpf_loop(bounded(BPF_CORE_READ(pid, level) + 1, PID_LEVELS_MAX), match_namespace, &search, 0);
    return search.found;
}

/* The same for its process. */
ALWAYS_INLINE int32_t own_pid(const struct task_struct *task)
{
    return settings.pid_namespace ? own_number(BPF_CORE_READ(task, group_leader))
                                  : BPF_CORE_READ(task, tgid);
}

ALWAYS_INLINE uint32_t first_subscriber_for(struct slot_owner owner, uint32_t index)
{
    const struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);

    if (!dispatch_table)
        return 0;

    const struct bpf_slot *slot = slot_at(dispatch_table, index);
    return slot->owner.pid == owner.pid && slot->owner.first_sp == owner.first_sp ? slot->first : 0;
}

/* Slots on code and uprobes are in no hash bucket. A crash is rare enough to look at every slot. */
static long find_slot(uint32_t index, struct slot_search *search)
{
    search->is_found = first_subscriber_for(search->owner, index);
    return search->is_found != 0;
}

static long serve_slot(uint32_t index, struct crash_walk *walk)
{
    walk->scratch->slot = index;
    walk->scratch->next = first_subscriber_for(walk->owner, index);
    if (walk->scratch->next)
        bpf_loop(BPF_SLOT_SUBSCRIBERS_MAX, tell_more, walk, 0);
    return 0;
}

/* The broker attaches this to the tracepoint signal_deliver. Its arguments are the signal, its
 * siginfo, and its struct k_sigaction, which starts with the handler. The default one is 0. */
SEC("background")
int on_signal(const uint64_t *arguments)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const uint64_t signal = arguments[0];
    struct signal_info info;
    uint64_t handler;

    if (signal > 31 || !(CRASH_SIGNALS >> signal & 1) ||
        bpf_probe_read_kernel(&handler, sizeof handler, (const void *)arguments[2]) || handler ||
        bpf_probe_read_kernel(&info, sizeof info, (const void *)arguments[1]))
        return 0;

    struct slot_search search = {.owner = {own_pid(task), task->mm->start_stack}};
    if (search.owner.pid)
        bpf_loop(BPF_SUBSCRIBERS_MAX, find_slot, &search, 0);

    struct scratch *scratch = search.is_found ? claim_spare_scratch() : NULL;
    if (!scratch)
        return 0;
    begin_crash(scratch);
    gather_crash(scratch,
                 &(struct signal_cause){info.signal, info.code,
                                        info.code <= 0 ? (uint32_t)info.detail : info.detail});
    bpf_loop(BPF_SUBSCRIBERS_MAX, serve_slot, &(struct crash_walk){scratch, search.owner}, 0);
    scratch->busy = 0;
    return 0;
}
