/* The system calls, the lock and the other small functions that all parts of the runtime use. */
#pragma once

#include "arch/x86/inline/calls.h"

#define ENTRY __attribute__((used)) static
#define RARE __attribute__((noinline)) static
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

enum { PROT_NONE = 0, PROT_READ_WRITE = 3, MADV_DONTNEED = 4, MADV_DONTNEED_LOCKED = 24 };
enum { MADV_POPULATE_READ = 22, MADV_POPULATE_WRITE = 23, FUTEX_WAKE = 1, ESRCH = 3 };
enum { MREMAP_TO = 3, MREMAP_DONTUNMAP = 4, LEASE_OWNER = 0x3fffffff };

/* A thread that waits spins, then yields, then sleeps. These count the rounds. */
enum { SPINS = 12, YIELDS = SPINS + 4, STORE_ROUNDS = YIELDS + 2000, FORK_ROUNDS = YIELDS + 20000 };
enum { PAUSES = 32, SLEEP_NS = 50000 };

enum outcome { STORED, MUST_TRAP, MUST_WAIT, MUST_REPEAT };

ALWAYS_INLINE int64_t call6(uint64_t number, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
                            uint64_t e, uint64_t f)
{
    register uint64_t r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return (int64_t)number;
}

ALWAYS_INLINE int64_t call3(uint64_t number, uint64_t a, uint64_t b, uint64_t c)
{
    return call6(number, a, b, c, 0, 0, 0);
}

ALWAYS_INLINE bool worker_is_alive(const struct inline_region *region)
{
    return LOAD(region->file.control.lease) & LEASE_OWNER;
}

RARE void wait_a_round(unsigned round)
{
    volatile int64_t time[2]; /* an initialiser would be copied from data */

    time[0] = 0;
    time[1] = SLEEP_NS;
    for (unsigned i = 0; round < SPINS && i < PAUSES; i++)
        __builtin_ia32_pause();
    if (round >= SPINS)
        call3(round < YIELDS ? NR_SCHED_YIELD : NR_NANOSLEEP, (uintptr_t)time, 0, 0);
}

ALWAYS_INLINE bool try_lock(struct inline_private *own, const struct inline_frame *frame)
{
    uint64_t free = 0;

    return !LOAD(own->lock) &&
           __atomic_compare_exchange_n(&own->lock, &free, (uintptr_t)frame, false, __ATOMIC_ACQUIRE,
                                       __ATOMIC_RELAXED);
}

ALWAYS_INLINE void copy_words(uint64_t *to, const uint64_t *from, uint64_t count)
{
#pragma clang loop unroll(disable)
    for (uint64_t i = 0; i < count; i++)
        STORE(to[i], LOAD(from[i]));
}

ALWAYS_INLINE uint64_t read_fs_base(void)
{
    uint64_t base;

    __asm__("rdfsbase %0" : "=r"(base));
    return base;
}

ALWAYS_INLINE struct inline_thread *find_thread(struct inline_private *own, uint64_t fs_base)
{
    struct inline_thread *thread = &own->threads[inline_thread_hash(fs_base)];

#pragma clang loop unroll(disable)
    for (int i = 0; fs_base && i < INLINE_THREAD_PROBES; i++, thread++)
        if (thread->fs_base == fs_base)
            return thread->tid ? thread : NULL;
    return NULL;
}

ALWAYS_INLINE uint64_t read_flags(const struct inline_frame *frame)
{
    const struct inline_site *site = (const void *)frame->site;

    return inline_merge_flags(__builtin_ia32_readeflags_u64(),
                              site->uses_flags ? frame->new_flags : frame->flags);
}
