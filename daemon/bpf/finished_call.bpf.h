/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the x86 BPF program that tells from a system call's arguments whether it has read,
 * written or replaced the watched bytes. */
#pragma once

#include "arch/inline_progress.h"
#include "arch/x86/trap.h"
#include "daemon/bpf/scratch.bpf.h"

enum {
    I386_CODE_SEGMENT = 0x23,
    MAP_FLAG_SHARED = 1,
    CLONE_FLAG_VM = 0x100,
    FILE_MODE_WRITE = 2,          /* FMODE_WRITE */
    VECTOR_LENGTH_MAX = 1024,     /* IOV_MAX */
    VECTOR_WRITE_REACH = 1 << 20, /* what a writev is taken to write, until it returns */
    /* madvise's MADV_DONTNEED, MADV_FREE, MADV_REMOVE and MADV_DONTNEED_LOCKED, a bit each. Later
     * kinds of advice may discard pages too. */
    ADVICE_THAT_DISCARDS = 1 << 4 | 1 << 8 | 1 << 9 | 1 << 24,
    ADVICE_KNOWN_MAX = 25,
};

/* The memory that a system call has written or replaced, for the calls that can do so unseen. */
struct call_effect {
    uint64_t address, size;
    uint64_t may_share; /* it has mapped memory there that other mappings may lead to as well */
};

/* A system call that has returned. Each has one number on x86-64, and another on i386. */
struct finished_call {
    int32_t number; /* -1 if it is not a call that has finished, but an io_uring request */
    uint16_t is_i386;
    uint16_t writes_memory_file; /* see find_written_file() */
    uint64_t arguments[4];
    uint64_t result; /* 0 for a failure, which so covers no bytes */
};

ALWAYS_INLINE struct finished_call read_call(const volatile uint64_t *registers)
{
    const uint64_t result = registers[X86_RAX];
    const bool is_i386 = *(const volatile uint16_t *)&registers[X86_CS] == I386_CODE_SEGMENT;
    const uint64_t rbx = registers[X86_RBX], rcx = registers[X86_RCX], rdx = registers[X86_RDX];
    const uint64_t rsi = registers[X86_RSI], rdi = registers[X86_RDI], r10 = registers[X86_R10];

    return (struct finished_call){
        .number = (int32_t)registers[X86_ORIG_RAX],
        .arguments = {is_i386 ? rbx : rdi, is_i386 ? rcx : rsi, rdx, is_i386 ? rsi : r10},
        .result = (int64_t)result < 0 ? 0 : result,
        .is_i386 = is_i386};
}

ALWAYS_INLINE bool call_is(const struct finished_call *call, int32_t on_x86_64, int32_t on_i386)
{
    return call->number == (call->is_i386 ? on_i386 : on_x86_64);
}

ALWAYS_INLINE uint64_t word_size_of(const struct finished_call *call)
{
    return call->is_i386 ? sizeof(uint32_t) : sizeof(uint64_t);
}

ALWAYS_INLINE bool covers_probe(uint64_t address, uint64_t size, const struct probe_state *state)
{
    return size && state->address + state->size > address && state->address < address + size;
}

/* read, pread64 */
ALWAYS_INLINE bool is_flat_read(const struct finished_call *call)
{
    return call_is(call, 0, 3) || call_is(call, 17, 180);
}

/* readv, preadv, preadv2 */
ALWAYS_INLINE bool is_vector_read(const struct finished_call *call)
{
    return call_is(call, 19, 145) || call_is(call, 295, 333) || call_is(call, 327, 378);
}

/* process_vm_writev */
ALWAYS_INLINE bool is_vector_write_to_memory(const struct finished_call *call)
{
    return call_is(call, 311, 348);
}

/* pwrite64, pwritev, pwritev2 */
ALWAYS_INLINE bool is_write_at_offset(const struct finished_call *call)
{
    return call_is(call, 18, 181) || call_is(call, 296, 334) || call_is(call, 328, 379);
}

/* write, writev, and pwritev2 with an offset of -1 */
ALWAYS_INLINE bool is_write_at_position(const struct finished_call *call)
{
    return call_is(call, 1, 4) || call_is(call, 20, 146) ||
           (call_is(call, 328, 379) && (int32_t)call->arguments[3] == -1);
}

/* open, openat, openat2 */
ALWAYS_INLINE bool is_open(const struct finished_call *call)
{
    return call_is(call, 2, 5) || call_is(call, 257, 295) || call_is(call, 437, 437);
}

struct descriptors {
    struct file *const *files;
    uint32_t count;
};

/* NULL if the descriptor is not open. */
ALWAYS_INLINE const struct file *file_at(struct descriptors table, uint32_t fd)
{
    const struct file *file = NULL;

    if (fd < table.count)
        bpf_probe_read_kernel(&file, sizeof(void *), &table.files[fd]);
    return file;
}

/* Whether the file is /proc/PID/mem for that address space, and open for writing. */
ALWAYS_INLINE bool writes_to_memory(const struct file *file, const struct mm_struct *memory)
{
    return BPF_CORE_READ(file, private_data) == memory &&
           (BPF_CORE_READ(file, f_mode) & FILE_MODE_WRITE);
}

/* For a write at the descriptor's position. If it is to the task's own memory, this sets
 * `writes_memory_file`, and puts the offset where pwrite has it. It does the same if the descriptor
 * has been closed since, as nothing then tells what it was. */
ALWAYS_INLINE void find_written_file(struct finished_call *call, struct descriptors table,
                                     const struct mm_struct *memory)
{
    if ((int32_t)call->arguments[0] < 0)
        return;

    const struct file *file = file_at(table, call->arguments[0]);
    if (file && !writes_to_memory(file, memory))
        return;
    call->writes_memory_file = true;
    call->arguments[3] = BPF_CORE_READ(file, f_pos) - call->result;
}

/* Whether the call can have written memory that its arguments do not name, without a trap. A driver
 * may pin any page, though those of terminals and sockets do not. */
ALWAYS_INLINE bool may_write_anywhere(const struct finished_call *call)
{
    const uint8_t type = call->arguments[1] >> 8;

    if (call_is(call, 16, 54)) /* ioctl */
        return type != 'T' && type != 0x89;
    /* io_getevents, io_submit, io_pgetevents, io_uring_enter */
    return call->number < 0 || call_is(call, 208, 247) || call_is(call, 209, 248) ||
           call_is(call, 333, 385) || call_is(call, 426, 426);
}

/* An offset in /proc/PID/mem is an address. In any other file it would be a rare coincidence. */
ALWAYS_INLINE struct call_effect find_call_effect(const struct finished_call *call)
{
    const uint64_t first = call->arguments[0], second = call->arguments[1];
    const uint64_t third = call->arguments[2], fourth = call->arguments[3], result = call->result;

    if (is_flat_read(call))
        return (struct call_effect){second, result, false};
    if (is_write_at_offset(call) || call->writes_memory_file)
        return (struct call_effect){fourth, result, false};
    if (call_is(call, 28, 219) && (third > ADVICE_KNOWN_MAX || (ADVICE_THAT_DISCARDS >> third & 1)))
        return (struct call_effect){first, second, false}; /* madvise */
    if (call_is(call, 9, 192))                             /* mmap */
        return (struct call_effect){result, result ? second + PAGE - 1 : 0,
                                    fourth & MAP_FLAG_SHARED};
    if (result && call_is(call, 25, 163)) { /* mremap */
        const uint64_t kept = result == first ? second : 0;

        return (struct call_effect){result + kept, third > kept ? third - kept + PAGE - 1 : 0,
                                    true};
    }
    /* io_uring_register, for buffers: the kernel then writes them through its own mapping */
    if (call_is(call, 427, 427) && (second == 0 || second == 15 || second == 16))
        return (struct call_effect){0, UINT64_MAX, true};
    if (call_is(call, 30, 397)) /* shmat, whose arguments do not give the size */
        return (struct call_effect){result, -result, true};
    return (struct call_effect){0};
}

/* A search of an array of struct iovec for the watched bytes. */
struct vector_search {
    const struct probe_state *state;
    uint64_t next, word_size, bytes_left, found;
};

static long search_vector(uint32_t round __attribute__((unused)), struct vector_search *search)
{
    const uint64_t word_size = bounded(search->word_size, sizeof(uint64_t));
    uint64_t address = 0, size = 0;

    if (!read_user(NULL, search->next, &address, word_size) ||
        !read_user(NULL, search->next + word_size, &size, word_size))
        return 1;
    size = size < search->bytes_left ? size : search->bytes_left;
    search->next += 2 * word_size;
    search->bytes_left -= size;
    search->found += covers_probe(address, size, search->state);
    return !search->bytes_left;
}

/* How many times the call has moved some of the probe's bytes through an array of struct iovec. */
VERIFIED_ONCE int count_in_vector(const struct finished_call *call, uint64_t vector,
                                  const struct probe_state *state)
{
    if (!call || !state)
        return 0;

    struct vector_search search = {state, vector, word_size_of(call), call->result, 0};
    bpf_loop(VECTOR_LENGTH_MAX, search_vector, &search, 0);
    return search.found;
}

enum effect_on_probe {
    EFFECT_NONE,
    EFFECT_UNKNOWN, /* it has written some memory, and we cannot tell which */
    EFFECT_MAY_CHANGE_TWICE,
    EFFECT_MAY_CHANGE,
    EFFECT_MAY_SHARE,
};

/* Such an mremap keeps the bytes, so any change meanwhile is another thread's. */
ALWAYS_INLINE bool is_inline_engines_swap(const struct finished_call *call,
                                          const struct probe_state *state)
{
    return state->progress && call_is(call, 25, 163) &&
           call->arguments[0] - state->progress < INLINE_PAGES_REACH;
}

VERIFIED_ONCE int find_effect_on_probe(const struct finished_call *call,
                                       const struct bpf_probe *probe)
{
    if (!call || !probe || is_inline_engines_swap(call, &probe->state))
        return EFFECT_NONE;
    if (is_vector_read(call) || is_vector_write_to_memory(call)) {
        const int count = count_in_vector(
            call, is_vector_read(call) ? call->arguments[1] : call->arguments[3], &probe->state);

        return count > 1 ? EFFECT_MAY_CHANGE_TWICE : count ? EFFECT_MAY_CHANGE : EFFECT_NONE;
    }

    const struct call_effect effect = find_call_effect(call);
    /* Another thread may have moved the descriptor's position since the write. */
    if (!covers_probe(effect.address, effect.size, &probe->state))
        return call->writes_memory_file ? EFFECT_UNKNOWN : EFFECT_NONE;
    return effect.may_share ? EFFECT_MAY_SHARE : EFFECT_MAY_CHANGE;
}

/* clone, fork, vfork, clone3 */
ALWAYS_INLINE bool is_clone(const struct finished_call *call)
{
    return call_is(call, 56, 120) || call_is(call, 57, 2) || call_is(call, 58, 190) ||
           call_is(call, 435, 435);
}

/* Whether such a call has given its child a copy of the address space. */
ALWAYS_INLINE bool has_copied_memory(const struct finished_call *call)
{
    uint32_t flags = call_is(call, 56, 120) ? call->arguments[0] : 0;

    if (call_is(call, 435, 435))
        read_user(NULL, call->arguments[0], &flags, sizeof flags);
    return !(flags & CLONE_FLAG_VM) && !call_is(call, 58, 190);
}

/* Whether the bytes were among the data that the call has written to a file or sent. That raises no
 * trap if a device has read them, or if no slot was spare for the kernel. */
VERIFIED_ONCE int has_read_bytes(const struct finished_call *call, const struct probe_state *state)
{
    if (!call || !state)
        return false;
    /* write, pwrite64, sendto */
    if (call_is(call, 1, 4) || call_is(call, 18, 181) || call_is(call, 44, 369))
        return covers_probe(call->arguments[1], call->result, state);

    /* writev, pwritev, pwritev2 */
    if (call_is(call, 20, 146) || call_is(call, 296, 334) || call_is(call, 328, 379))
        return count_in_vector(call, call->arguments[1], state) != 0;

    /* sendmsg, whose struct msghdr has the array in its third word */
    const uint64_t word_size = word_size_of(call);
    uint64_t vector = 0;
    return call_is(call, 46, 370) &&
           read_user(NULL, call->arguments[1] + 2 * word_size, &vector, word_size) &&
           count_in_vector(call, vector, state);
}
