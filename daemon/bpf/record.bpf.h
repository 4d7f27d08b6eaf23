/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the BPF program that copies a hit, with its stack, to a client's ring buffer. */
#pragma once

#include "daemon/bpf/scratch.bpf.h"
#include "daemon/ipc/capture_limits.h"

enum { SMALL_ROOM = 1280 };

/* A page that cannot be read comes out as zeros. It is included only if a later page can be read:
 * it then belongs to a large local variable that was never touched, and is not beyond the stack's
 * end. */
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
                     trap->scratch->position.thread_pointer - trap->scratch->stack_gap);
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

/* Searches for the signal frame, downwards from the top of an alternate stack. Leaves the
 * interrupted stack pointer in `scratch->end`. */
static long find_signal_frame(uint32_t round, struct trap *trap)
{
    struct scratch *scratch = trap->scratch;
    const uint64_t word = bounded(scratch->position.is_narrow ? 4 : 8, sizeof(uint64_t));
    const uint64_t at = scratch->cursor - word * (round + 3);
    uint64_t words[3] = {0};

    if (!read_user(NULL, at, &words[0], word))
        return 0;
    if (read_old_signal_frame(scratch, at, words[0]))
        return 1;
    if (words[0] != trap->task->sas_ss_sp || !read_user(NULL, at + 2 * word, &words[2], word) ||
        !is_alternate_stack_record(words, at, scratch->position.sp))
        return 0;
    read_user(NULL, at + scratch->position.signal_sp_offset, &scratch->end, word);
    return 1;
}

/* Returns how many bytes of the alternate signal stack are in use, or 0 if the thread is not on
 * it. */
ALWAYS_INLINE uint64_t alternate_stack_use(const struct trap *trap)
{
    const struct task_struct *task = trap->task;
    const uint64_t use = task->sas_ss_sp + task->sas_ss_size - trap->scratch->position.sp;

    return use < task->sas_ss_size ? use : 0;
}

ALWAYS_INLINE void copy_stack(struct trap *trap, uint64_t limit)
{
    struct scratch *scratch = trap->scratch;
    const uint64_t sp = scratch->position.sp, alternate = alternate_stack_use(trap);

    scratch->piece = 0;
    copy_stack_piece(trap, sp, alternate && alternate < limit ? alternate : limit);
    if (!alternate || scratch->used + RED_ZONE >= limit)
        return;
    scratch->cursor = (sp + alternate) & ~UINT64_C(7);
    scratch->end = 0;
    bpf_loop(SIGNAL_FRAME_MAX / 4, find_signal_frame, trap, 0);
    scratch->piece = 1;
    if (scratch->end)
        copy_stack_piece(trap, scratch->end, limit - scratch->used - RED_ZONE);
}

ALWAYS_INLINE void copy_record_head(struct hit_event *to, const struct hit_event *from)
{
    const uint64_t unused =
        offsetof(struct hit_event, registers.value) + port.known_registers * sizeof(uint64_t);

#pragma unroll
    for (uint64_t at = 0; at < sizeof *to; at += sizeof(uint64_t))
        if (at - unused >= (ARCH_MAX_REGISTERS - port.known_registers) * sizeof(uint64_t))
            ((volatile uint64_t *)to)[at / sizeof(uint64_t)] =
                ((const uint64_t *)from)[at / sizeof(uint64_t)];
}

VERIFIED_ONCE int copy_block(struct block *to, const struct block *from)
{
    if (!to || !from)
        return 0;
#pragma unroll
    for (uint64_t i = 0; i < sizeof *to / sizeof(uint64_t); i++)
        ((volatile uint64_t *)to->words)[i] = from->words[i];
    return 0;
}

/* Copies the stack into the scratch space. It is sent in whole blocks, so the rest of the last
 * block is zeroed: it may hold another client's data. */
VERIFIED_ONCE int gather_stack(struct scratch *scratch, uint64_t limit)
{
    struct trap trap = {.scratch = scratch, .task = bpf_get_current_task_btf()};

    if (!scratch)
        return 0;
    if (!(scratch->flags & HIT_IN_KERNEL)) {
        scratch->used = 0;
        scratch->hit.stacks[0] = scratch->hit.stacks[1] = (struct stack_piece){0};
        if (limit)
            copy_stack(&trap, limit);
    }
    copy_block((void *)&scratch->hit.stack_bytes[bounded(scratch->used, HIT_STACK_MAX + PAGE)],
               &scratch->zeros);
    scratch->has_stack = true;
    scratch->stack_limit = limit;
    return 0;
}

/* Sends the hit in a record with `room` bytes for the stack. That is copied from the scratch space
 * if it is there already, and otherwise straight from the thread's memory. */
ALWAYS_INLINE bool send_in_room(struct scratch *scratch, void *ring, uint64_t size, uint64_t room,
                                uint64_t wake)
{
    struct hit_event *hit = &scratch->hit;
    struct hit_event *record = bpf_ringbuf_reserve(ring, sizeof *hit + room, 0);
    bool sent = true;

    if (!record)
        return false;
    if (scratch->has_stack)
        for (uint64_t at = 0; at < room && at < bounded(size, room); at += sizeof(struct block))
            copy_block((void *)&record->stack_bytes[at], (const void *)&hit->stack_bytes[at]);
    else if (size)
        sent = read_user(NULL, hit->stacks[0].address, record->stack_bytes, bounded(size, room));
    if (sent) {
        copy_record_head(record, hit);
        bpf_ringbuf_submit(record, wake);
    } else {
        bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
    }
    /* Keeps the compiler from merging the copies, which would make `room` a variable. */
    __asm__ volatile("" : : "i"(room));
    return sent;
}

/* Has the kernel copy the hit and its stack from the scratch space to the ring. */
ALWAYS_INLINE bool send_from_scratch(struct scratch *scratch, void *ring, uint64_t size,
                                     uint64_t wake)
{
    return !bpf_ringbuf_output(
        ring, &scratch->hit,
        sizeof scratch->hit + bounded(event_padded(size), HIT_STACK_MAX + PAGE), wake);
}

/* While a slot is armed, the kernel's memcpy moves a byte at a time. So a stack of a usual size is
 * copied here into reserved space, whose size the verifier requires to be a constant. */
VERIFIED_ONCE int send(struct scratch *scratch, uint32_t bpf_client, uint64_t size, uint64_t wake)
{
    void *ring = look_up(&rings, bpf_client);

    if (!scratch || !ring)
        return false;
    scratch->hit.event.size = sizeof scratch->hit + event_padded(size);
    if (size <= SMALL_ROOM)
        return send_in_room(scratch, ring, size, SMALL_ROOM, wake);
    if (size <= 3328)
        return send_in_room(scratch, ring, size, 3328, wake);
    if (size <= 6144)
        return send_in_room(scratch, ring, size, 6144, wake);
    if (size <= 12288)
        return send_in_room(scratch, ring, size, 12288, wake);
    return scratch->has_stack && send_from_scratch(scratch, ring, size, wake);
}

ALWAYS_INLINE bool send_hit_slowly(const struct trap *trap, uint64_t limit, uint64_t wake)
{
    struct scratch *scratch = trap->scratch;
    void *ring = look_up(&rings, trap->bpf_client);

    scratch->stack_gap = trap->probe->state.stack_gap;
    gather_stack(scratch, limit);
    scratch->hit.event.size = sizeof scratch->hit + event_padded(scratch->used);
    return ring && send_from_scratch(scratch, ring, scratch->used, wake);
}

ALWAYS_INLINE bool is_ring_nearly_full(const struct trap *trap)
{
    void *ring = look_up(&rings, trap->bpf_client);

    return ring && bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > trap->table->nearly_full_at;
}

/* With a single subscriber and no alternate stack, the stack is copied straight into the ring. */
ALWAYS_INLINE bool send_hit(const struct trap *trap, uint64_t limit, uint64_t wake)
{
    struct scratch *scratch = trap->scratch;
    struct stack_piece *stacks = scratch->hit.stacks;
    const uint64_t sp = scratch->position.sp, start = sp - RED_ZONE;
    const uint64_t gap = trap->probe->state.stack_gap;

    scratch->has_stack &= scratch->stack_gap == gap;
    scratch->stack_gap = gap;
    if (used_stack_end(trap, sp, limit) - start > SMALL_ROOM && is_ring_nearly_full(trap))
        limit = bounded(limit, SHORT_STACK);
    if (!scratch->is_shared && !(scratch->flags & HIT_IN_KERNEL) && !alternate_stack_use(trap)) {
        scratch->has_stack = false;
        stacks[0] =
            (struct stack_piece){start, limit ? used_stack_end(trap, sp, limit) - start : 0};
        stacks[1] = (struct stack_piece){0};
        if (send(scratch, trap->bpf_client, stacks[0].size, wake))
            return true;
    }
    if (!scratch->has_stack || scratch->stack_limit != limit)
        gather_stack(scratch, limit);
    return send(scratch, trap->bpf_client, scratch->used, wake);
}

/* Copies the code around the pc, unless it is the main program's, which the client reads from the
 * file. Returns the hit flags that say which part was copied. */
ALWAYS_INLINE uint32_t copy_code(const struct trap *trap)
{
    struct hit_event *hit = &trap->scratch->hit;
    const uint64_t start = hit->pc - CODE_BEFORE;

    __builtin_memset(__builtin_assume_aligned(hit->code, 8), 0, sizeof hit->code);
    if (hit->flags & HIT_IN_KERNEL)
        return bpf_probe_read_kernel(hit->code, sizeof hit->code, (const void *)start)
                   ? 0
                   : HIT_CODE_BEFORE | HIT_CODE_AFTER;
    if (!port.needs_code && hit->pc >= trap->task->mm->start_code &&
        hit->pc < trap->task->mm->end_code)
        return 0;
    if (read_user(NULL, start, hit->code, sizeof hit->code))
        return HIT_CODE_BEFORE | HIT_CODE_AFTER;

    const uint64_t gap = bounded(code_in_earlier_page(hit->pc), CODE_BEFORE);
    if (gap)
        return read_user(NULL, start + gap, hit->code + gap, sizeof hit->code - gap)
                   ? HIT_CODE_BEFORE | HIT_CODE_AFTER
                   : 0;
    return read_user(NULL, start, hit->code, CODE_BEFORE) ? HIT_CODE_BEFORE : 0;
}

/* Fills in the hit's pc, time, thread name and code. */
ALWAYS_INLINE void note_origin(const struct trap *trap)
{
    struct scratch *scratch = trap->scratch;
    struct hit_event *hit = &scratch->hit;

    hit->pc = scratch->position.pc;
    hit->event.time = hit->event.time ?: bpf_ktime_get_ns();
    __builtin_memcpy(hit->thread, __builtin_assume_aligned(trap->task->comm, 8),
                     sizeof hit->thread);
    scratch->flags |= copy_code(trap);
    scratch->has_origin = true;
}
