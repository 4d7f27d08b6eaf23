/* The part of the runtime that shares the watched pages, and makes them private again. */
#pragma once

#include "arch/x86/inline/runtime_base.h"

#define UNKNOWN_RANGE (UINT64_C(1) << 40)

/* Returns 0 or a negated errno. A `size` of 0 maps a shared page a second time. */
static int64_t move_page(uint64_t from, uint64_t size, uint64_t to, uint64_t flags)
{
    const int64_t result = call6(NR_MREMAP, from, size, INLINE_PAGE, MREMAP_TO | flags, to, 0);

    return result < 0 ? result : 0;
}

/* The spare shows the shared page until it is first written, so no thread's store is lost. */
static void unshare_page(struct inline_region *region, uint64_t index)
{
    const uint64_t page = region->config.pages[index], spare = (uintptr_t)region->spares[index];
    uint32_t *state = &region->own.page_states[index];
    uint32_t expected = PAGE_SHARED;

    if (!__atomic_compare_exchange_n(state, &expected, PAGE_MOVING, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST))
        return;

    const bool has_moved = !call3(NR_MPROTECT, spare, INLINE_PAGE, PROT_READ_WRITE) &&
                           !move_page(spare, INLINE_PAGE, page, MREMAP_DONTUNMAP);
    call3(NR_MADVISE, page, INLINE_PAGE, MADV_POPULATE_WRITE);
    call3(NR_MPROTECT, spare, INLINE_PAGE, PROT_NONE);
    STORE(*state, has_moved ? PAGE_COPIED : PAGE_SHARED);
}

static bool has_shared_page(const struct inline_region *region)
{
    for (uint64_t i = 0; i < region->config.page_count; i++) {
        const uint32_t state = LOAD(region->own.page_states[i]);

        if (state == PAGE_SHARED || state == PAGE_MOVING)
            return true;
    }
    return false;
}

/* Makes the pages private. It waits at most `rounds` for a store that is on its way through an
 * alias. A lock that is held for that long belongs to a thread that was taken out by a worker which
 * then died, so after any wait it goes ahead. */
static void unshare(struct inline_region *region, const struct inline_frame *frame, unsigned rounds)
{
    struct inline_private *own = &region->own;
    bool is_locked = false;

    if (!has_shared_page(region))
        return;
    STORE(own->is_shared, false);
    for (unsigned round = 0; !(is_locked = try_lock(own, frame)) && round < rounds; round++)
        wait_a_round(round);
    if (!is_locked && !rounds)
        return;
    STORE(own->needs_wake, true);
    __atomic_fetch_or(&region->file.shared.requests, REQUEST_UNSHARED, __ATOMIC_SEQ_CST);
    for (uint64_t i = 0; i < region->config.page_count; i++)
        unshare_page(region, i);
    if (is_locked)
        STORE(own->lock, 0);
}

/* Does what the worker would have done. A futex that is not private is known by its page, so a
 * thread that went to sleep on the shared page would miss its wake-up. */
RARE void retire(struct inline_region *region, const struct inline_frame *frame, unsigned rounds)
{
    unshare(region, frame, rounds);
    if (has_shared_page(region))
        return;
    if (__atomic_exchange_n(&region->own.needs_wake, false, __ATOMIC_SEQ_CST))
        for (uint64_t at = 0; at < region->config.page_count * INLINE_PAGE; at += sizeof(uint32_t))
            call3(NR_FUTEX, (uintptr_t)region->file.aliases + at, FUTEX_WAKE, INT32_MAX);
    if (__atomic_exchange_n(&region->own.is_open, false, __ATOMIC_SEQ_CST) &&
        !worker_is_alive(region))
        for (uint64_t i = 0; i < region->config.clean_page_count; i++)
            call3(NR_MADVISE, region->config.clean_pages[i], INLINE_PAGE, MADV_DONTNEED);
}

/* A discarded page has to come back as zeros, or as the program's file has it. */
static void restore_discarded(struct inline_region *region, const uint64_t *registers)
{
    const uint32_t advice = registers[INLINE_RDX];

    if ((uint32_t)registers[INLINE_RAX] != NR_MADVISE ||
        (advice != MADV_DONTNEED && advice != MADV_DONTNEED_LOCKED))
        return;
    for (uint64_t i = 0; i < region->config.page_count; i++)
        if (region->own.page_states[i] == PAGE_COPIED &&
            region->config.pages[i] - registers[INLINE_RDI] < registers[INLINE_RSI] &&
            !move_page((uintptr_t)region->originals[i], INLINE_PAGE, region->config.pages[i], 0))
            region->own.page_states[i] = PAGE_ORIGINAL;
}

/* Keeps conditions from loading directly from memory that the call may take away. */
static void forget_readable_pages(struct inline_private *own, const uint64_t *registers)
{
    const uint32_t number = registers[INLINE_RAX];
    const uint64_t address = registers[INLINE_RDI];
    const uint64_t size =
        number == NR_BRK || number == NR_SHMDT ? UNKNOWN_RANGE : inline_call_range(registers);
    bool was_known = false;

    if (!size || !address)
        return;

    struct inline_remap *remap =
        &own->remaps[__atomic_fetch_add(&own->remap_count, 1, __ATOMIC_SEQ_CST) % INLINE_REMAPS];
    remap->address = address;
    remap->size = size;
    __atomic_store_n(&remap->clock, __builtin_ia32_rdtsc(), __ATOMIC_SEQ_CST);
    for (int i = 0; i < INLINE_READABLE_PAGES; i++)
        if (ranges_overlap(address, size, LOAD(own->readable_pages[i]) * INLINE_PAGE,
                           INLINE_PAGE)) {
            __atomic_store_n(&own->readable_pages[i], 0, __ATOMIC_SEQ_CST);
            was_known = true;
        }
    /* A condition that is running may have found the page there. */
    const uint64_t holder = was_known ? LOAD(own->lock) : 0;
    for (unsigned round = 0; holder && LOAD(own->lock) == holder && round < STORE_ROUNDS; round++)
        wait_a_round(round);
}

/* Runs before a hooked system call. When the worker withdraws, it takes the thread out of the wait.
 */
ENTRY void on_call(struct inline_frame *frame, struct inline_region *region)
{
    const enum call_effect effect = inline_call_effect(&region->config, frame->registers);

    if (region->config.caches_loads && LOAD(region->own.is_open))
        forget_readable_pages(&region->own, frame->registers);
    if (effect == CALL_IS_HARMLESS)
        return;
    for (unsigned round = YIELDS; effect == CALL_DISTURBS && round < FORK_ROUNDS &&
                                  worker_is_alive(region) && LOAD(region->own.is_open);
         round++) {
        __atomic_fetch_or(&region->file.shared.requests, REQUEST_REMAP, __ATOMIC_SEQ_CST);
        wait_a_round(round);
    }
    if (effect == CALL_FORKS && worker_is_alive(region)) {
        unshare(region, frame, FORK_ROUNDS);
        return;
    }
    retire(region, frame, FORK_ROUNDS);
    restore_discarded(region, frame->registers);
}

static int64_t share_page(struct inline_region *region, uint64_t index)
{
    const uint64_t page = region->config.pages[index];
    const uint64_t original = (uintptr_t)region->originals[index];
    uint32_t *state = &region->own.page_states[index];
    const bool is_original = *state == PAGE_ORIGINAL;

    if (*state == PAGE_SHARED)
        return 0;
    copy_words(region->file.aliases[index], (const uint64_t *)page, INLINE_PAGE_WORDS);
    if (!worker_is_alive(region))
        return -ESRCH;

    int64_t error = is_original ? move_page(page, INLINE_PAGE, original, MREMAP_DONTUNMAP) : 0;
    if (error)
        return error;
    error = move_page((uintptr_t)region->file.aliases[index], 0, page, 0);
    if (!error)
        *state = PAGE_SHARED;
    else if (is_original)
        move_page(original, INLINE_PAGE, page, 0);
    return error;
}

static int64_t restore_page(struct inline_region *region, uint64_t index)
{
    const uint64_t page = region->config.pages[index];

    if (region->own.page_states[index] == PAGE_ORIGINAL)
        return 0;
    copy_words(region->originals[index], (const uint64_t *)page, INLINE_PAGE_WORDS);
    if (!worker_is_alive(region))
        return -ESRCH;

    const int64_t error = move_page((uintptr_t)region->originals[index], INLINE_PAGE, page, 0);
    if (!error)
        region->own.page_states[index] = PAGE_ORIGINAL;
    return error;
}

/* Where the other threads start if the worker dies during a service. Their pc lies below the red
 * zone. Nothing here changes the flags. */
ENTRY __attribute__((naked)) void await_swap(void)
{
    __asm__("push %%rax; push %%rcx; push %%r11;"
            "1: mov region_start+%c0(%%rip),%%ecx; jrcxz 2f; mov %1,%%eax; syscall; jmp 1b;"
            "2: pop %%r11; pop %%rcx; pop %%rax; ret %2"
            :
            : "i"(offsetof(struct inline_region, own.is_swapping)), "i"(NR_SCHED_YIELD),
              "i"(INLINE_ABI_RED_ZONE));
}

/* Swaps the pages while the other threads are stopped. They run again if the worker dies, and a
 * store between the copy and the swap would be lost. So they wait for a swap that has begun, and
 * none begins without the lease. That is why the worker does not inject these calls itself. It
 * takes the thread back when it sees the result. */
ENTRY void serve(struct inline_region *region, enum inline_service service)
{
    int64_t error = 0;

    __atomic_store_n(&region->own.is_swapping, true, __ATOMIC_SEQ_CST);
    for (uint64_t i = 0; !error && i < region->config.page_count; i++) {
        error = service == SERVICE_SHARE ? share_page(region, i) : restore_page(region, i);
        call3(NR_MADVISE, region->config.pages[i], INLINE_PAGE, MADV_POPULATE_WRITE);
    }
    STORE(region->own.is_shared, service == SERVICE_SHARE && !error);
    STORE(region->own.is_swapping, false);
    STORE(region->file.shared.service_result, error ?: 1);
    while (worker_is_alive(region))
        call3(NR_SCHED_YIELD, 0, 0, 0);
}
