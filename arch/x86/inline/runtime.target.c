/* The code that the inline engine copies into a target, where its trampolines call it. It is built
 * by itself (see inline.mk), and may use no data, no library and no vector register.
 *
 * One lock orders all patched stores. The worker can take a stopped thread out of here at any
 * instruction: before the commit nothing has happened that it cannot undo, and after the commit
 * only publish() is left. See daemon/engine/inline/evacuate.c. */
#include "arch/condition_operators.h"
#include "arch/x86/inline/calls.h"

#define ENTRY __attribute__((used)) static
#define RARE __attribute__((noinline)) static
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/* In the order of enum inline_entry. */
__asm__("region_start: jmp on_store; .balign 8; jmp on_call; .balign 8; jmp operate; .balign 8;"
        "jmp serve; .balign 8; jmp await_swap");

enum { PROT_NONE = 0, PROT_READ_WRITE = 3, MADV_DONTNEED = 4, MADV_DONTNEED_LOCKED = 24 };
enum { MADV_POPULATE_READ = 22, MADV_POPULATE_WRITE = 23, FUTEX_WAKE = 1, ESRCH = 3 };
enum { MREMAP_TO = 3, MREMAP_DONTUNMAP = 4, LEASE_OWNER = 0x3fffffff };

/* A thread that waits spins, then yields, then sleeps. These count the rounds. */
enum { SPINS = 12, YIELDS = SPINS + 4, STORE_ROUNDS = YIELDS + 2000, FORK_ROUNDS = YIELDS + 20000 };
enum { PAUSES = 32, SLEEP_NS = 50000, STACK_MAX = 1 << 30, STACK_STEP_MAX = 8 << 20 };

/* How long a call may take to follow its hook, in ticks of the CPU's clock. */
#define REMAP_TIME (UINT64_C(1) << 29)
#define UNKNOWN_RANGE (UINT64_C(1) << 40)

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

/* Returns 0 or a negated errno. A `size` of 0 maps a shared page a second time. */
static int64_t move_page(uint64_t from, uint64_t size, uint64_t to, uint64_t flags)
{
    const int64_t result = call6(NR_MREMAP, from, size, INLINE_PAGE, MREMAP_TO | flags, to, 0);

    return result < 0 ? result : 0;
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

ALWAYS_INLINE void copy_words(uint64_t *to, const uint64_t *from, uint64_t count)
{
#pragma clang loop unroll(disable)
    for (uint64_t i = 0; i < count; i++)
        STORE(to[i], LOAD(from[i]));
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

/* The page is listed before the check, so either this sees a hook's note or the hook sees the page.
 * Returns false if the bytes are not readable. */
RARE bool load_by_kernel(struct inline_region *region, uint64_t address, uint64_t size,
                         uint64_t *word)
{
    struct inline_private *own = &region->own;
    const struct inline_range into = {(uintptr_t)word, size}, from = {address, size};
    const uint64_t now = __builtin_ia32_rdtsc(), page = address / INLINE_PAGE;
    uint64_t *known = &own->readable_pages[page % INLINE_READABLE_PAGES];
    bool may_stay = region->config.caches_loads;

    __atomic_store_n(known, page, __ATOMIC_SEQ_CST);
    for (const struct inline_remap *remap = own->remaps; remap < own->remaps + INLINE_REMAPS;
         remap++)
        may_stay &= (int64_t)(now - LOAD(remap->clock)) > (int64_t)REMAP_TIME ||
                    !ranges_overlap(remap->address, remap->size, page * INLINE_PAGE, INLINE_PAGE);

    const bool is_read = call6(NR_PROCESS_VM_READV, call3(NR_GETPID, 0, 0, 0), (uintptr_t)&into, 1,
                               (uintptr_t)&from, 1, 0) == (int64_t)size;
    if (!is_read || !may_stay)
        STORE(*known, 0);
    return is_read;
}

ALWAYS_INLINE bool is_known_readable(const struct inline_private *own, uint64_t address,
                                     uint64_t size)
{
    const uint64_t page = address / INLINE_PAGE;

    return page && address % INLINE_PAGE + size <= INLINE_PAGE &&
           LOAD(own->readable_pages[page % INLINE_READABLE_PAGES]) == page;
}

/* The bytes as they will be after the store, which has not been made yet. The kernel reads an
 * address that may be bad, so that it cannot fault. */
static uint64_t load_memory(struct inline_frame *frame, uint64_t address, uint32_t how)
{
    struct inline_region *region = (void *)frame->region;
    const struct inline_site *site = (const void *)frame->site;
    const uint64_t size = how & ~LOAD_IS_SAFE;
    uint64_t word = 0;

    if (!(how & LOAD_IS_SAFE) && !is_known_readable(&region->own, address, size))
        frame->has_failed |= !load_by_kernel(region, address, size, &word);
    else if (size == sizeof(uint64_t))
        word = *(const volatile uint64_t *)address;
    else if (size == sizeof(uint32_t))
        word = *(const volatile uint32_t *)address;
    else
        for (uint64_t i = 0; i < size; i++)
            word |= (uint64_t)((const volatile uint8_t *)address)[i] << 8 * i;
    if (!ranges_overlap(address, size, frame->address, site->size))
        return word;
    for (uint64_t i = 0; i < size; i++) {
        const uint64_t byte = ((const uint8_t *)region->own.after)[(address + i) % INLINE_PAGE];

        if (address + i - frame->address < site->size)
            word = (word & ~(UINT64_C(0xff) << 8 * i)) | byte << 8 * i;
    }
    return word;
}

/* Runs an instruction of a condition that is not worth compiling. `b` is the top of the stack, or
 * the operand. A register is named by its enum inline_register. */
ENTRY uint64_t operate(struct inline_frame *frame, uint32_t opcode, uint64_t a, uint64_t b)
{
    if (opcode == OP_LOAD)
        return load_memory(frame, a, b);
    if (opcode == OP_WIDEN_FLOAT)
        return widen_float(a);
    if (opcode == OP_REGISTER)
        return b == INLINE_FLAGS     ? read_flags(frame)
               : b == INLINE_FS_BASE ? read_fs_base()
               : b == INLINE_RSP     ? (uintptr_t)frame + INLINE_FRAME_SIZE
                                     : inline_register_after(frame, (const void *)frame->site, b);
    if (opcode == OP_TID) {
        const struct inline_thread *thread =
            find_thread(&((struct inline_region *)frame->region)->own, read_fs_base());

        frame->has_failed |= !thread;
        return thread ? thread->client_tid : 0;
    }
    if (opcode >= OP_DIVIDE && opcode <= OP_REMAINDER_SIGNED && !b) {
        frame->has_failed = true;
        return 0;
    }
    return evaluate_binary(opcode, a, b);
}

/* Finds the part of the stack that a record holds. False if the thread is on another stack, such as
 * a coroutine's, whose end is unknown. */
ALWAYS_INLINE bool find_window(const struct inline_region *region, struct inline_thread *thread,
                               uint64_t sp, uint64_t limit, struct inline_window *window)
{
    const uint64_t end =
        (thread->first_sp ? thread->first_sp + 16 : thread->fs_base - region->config.stack_gap) &
        -8;
    const uint64_t known = thread->readable ?: end, page = sp & -INLINE_PAGE;

    window->low = window->high = sp - INLINE_STACK_BELOW;
    if (!limit)
        return true;
    if (end - sp > STACK_MAX || sp % 8)
        return false;
    if (sp < known) {
        /* This fails at the guard page or the gap that lies between a stack and any other. */
        if (known - sp > STACK_STEP_MAX ||
            call3(NR_MADVISE, page, known - page, MADV_POPULATE_READ))
            return false;
        thread->readable = page;
    }
    window->high = end - sp < limit ? end : sp + limit;
    return true;
}

ALWAYS_INLINE uint64_t *put_register(uint64_t *out, struct inline_lane *lane, uint32_t *changed,
                                     int number, uint64_t value, bool is_whole)
{
    if (__builtin_expect(lane->registers[number] == value && !is_whole, true))
        return out;
    *changed |= 1 << number;
    *out = lane->registers[number] = value;
    return out + 1;
}

ALWAYS_INLINE uint64_t *put_registers(uint64_t *out, struct inline_lane *lane,
                                      struct inline_record *record,
                                      const struct inline_frame *frame, uint64_t fs_base,
                                      bool is_whole)
{
    const struct inline_site *site = (const void *)frame->site;
    const bool writes_registers = site->written[0] >= 0;
    uint32_t changed = 0;

#pragma clang loop unroll(full)
    for (int i = 0; i < INLINE_GENERAL; i++)
        out = put_register(out, lane, &changed, i,
                           i == INLINE_RSP ? (uintptr_t)frame + INLINE_FRAME_SIZE
                           : __builtin_expect(writes_registers, false)
                               ? inline_register_after(frame, site, i)
                               : frame->registers[i],
                           is_whole);
    out = put_register(out, lane, &changed, INLINE_PC, site->next_pc, is_whole);
    out = put_register(out, lane, &changed, INLINE_FLAGS, read_flags(frame), is_whole);
    out = put_register(out, lane, &changed, INLINE_FS_BASE, fs_base, is_whole);
    record->registers = changed;
    return out;
}

ALWAYS_INLINE uint64_t *put_word(uint64_t *out, const uint64_t *word, uint64_t *copy)
{
    out[0] = (uintptr_t)word;
    out[1] = *copy = LOAD(*word);
    return out + 2;
}

ALWAYS_INLINE uint64_t *put_all_words(uint64_t *out, struct inline_lane *lane, uint64_t low,
                                      uint64_t high)
{
#pragma clang loop unroll(disable)
    for (; low < high; low += 8)
        out = put_word(out, (const uint64_t *)low, &lane->words[low / 8 % INLINE_LANE_WORDS]);
    return out;
}

/* This is most of the time of a hit, so it compares several words at once. */
ALWAYS_INLINE uint64_t *put_changed_words(uint64_t *out, struct inline_lane *lane, uint64_t low,
                                          uint64_t high)
{
    enum { BLOCK = 8, LANE_SIZE = 8 * INLINE_LANE_WORDS };

    for (uint64_t stop; low < high; low = stop) {
        const uint64_t *word = (const uint64_t *)low;
        uint64_t *copy = &lane->words[low / 8 % INLINE_LANE_WORDS];

        stop = (low | (LANE_SIZE - 1)) < high ? (low | (LANE_SIZE - 1)) + 1 : high;
        for (const uint64_t *end = (const uint64_t *)stop; word < end;) {
            uint64_t count = end - word, difference = 0;

            if (count >= BLOCK) {
#pragma clang loop unroll(full)
                for (int i = 0; i < BLOCK; i++)
                    difference |= word[i] ^ copy[i];
                if (__builtin_expect(!difference, true)) {
                    word += BLOCK, copy += BLOCK;
                    continue;
                }
                count = BLOCK;
            }
#pragma clang loop unroll(disable)
            for (; count--; word++, copy++)
                if (*word != *copy)
                    out = put_word(out, word, copy);
        }
    }
    return out;
}

ALWAYS_INLINE uint64_t *put_stack(uint64_t *out, struct inline_lane *lane,
                                  struct inline_window before, struct inline_window now)
{
    const uint64_t low = before.low > now.low ? before.low : now.low;
    const uint64_t high = before.high < now.high ? before.high : now.high;

    if (low >= high)
        return put_all_words(out, lane, now.low, now.high);
    out = put_all_words(out, lane, now.low, low);
    out = put_changed_words(out, lane, low, high);
    return put_all_words(out, lane, high, now.high);
}

/* Asking for the CPU takes a fifth of a hit's time. A thread cannot have moved to another one if
 * its last record was a moment ago. */
ALWAYS_INLINE void read_clock(struct inline_thread *thread)
{
    enum { MOMENT = 2000 };
    const uint64_t now = __builtin_ia32_rdtsc();
    uint32_t cpu;

    if (now - thread->clock < MOMENT) {
        thread->clock = now;
    } else {
        thread->clock = __builtin_ia32_rdtscp(&cpu);
        thread->cpu = cpu;
    }
}

/* Writes a record after those of the same store. The worker sees it once the store is published. */
__attribute__((noinline)) static enum outcome
record_hit(const struct inline_frame *frame, struct inline_region *region, uint64_t index)
{
    const struct inline_watch *watch = &region->config.watches[index];
    struct inline_private *own = &region->own;
    struct inline_shared *shared = &region->file.shared;
    const uint64_t fs_base = read_fs_base(), head = shared->next_head & -8;
    struct inline_thread *thread = find_thread(own, fs_base);
    struct inline_window window;

    if (!thread || !find_window(region, thread, (uintptr_t)frame + INLINE_FRAME_SIZE,
                                watch->stack_limit, &window))
        return MUST_TRAP;
    if (head - LOAD(region->file.control.tail) > INLINE_RING_SIZE - INLINE_RECORD_MAX)
        return MUST_WAIT;

    struct inline_record *record = (void *)&shared->ring[head % INLINE_RING_SIZE];
    const uint8_t number = (uint32_t)thread->tid % INLINE_LANES;
    struct inline_lane *lane = &region->lanes[number];
    uint64_t *out = (uint64_t *)(record + 1);

    read_clock(thread);
    record->clock = thread->clock;
    record->watch = index;
    record->lane = number;
    record->has_failed = frame->has_failed;
    record->offset = frame->address;
    record->tid = thread->tid;
    record->cpu = thread->cpu;
    record->stack_size = window.high - window.low;
    record->position = shared->progress[index].counts.version / 2 + 1;
    record->gap_at = shared->progress[index].counts.gap_at;
    copy_words(out, &own->before[watch->first], watch->words);
    copy_words(out + watch->words, &own->after[watch->first], watch->words);
    out += 2 * watch->words;
    out = own->windows[number].high ? put_registers(out, lane, record, frame, fs_base, false)
                                    : put_registers(out, lane, record, frame, fs_base, true);
    out = put_stack(out, lane, own->windows[number], window);
    own->windows[number].low = window.low;
    own->windows[number].high = window.high;
    record->size = (uintptr_t)out - (uintptr_t)record;
    shared->next_head = head + ((uintptr_t)out - (uintptr_t)record);
    return STORED;
}

ALWAYS_INLINE bool words_differ(const uint64_t *a, const uint64_t *b, const uint64_t *mask,
                                uint64_t count)
{
    uint64_t difference = 0;

#pragma clang loop unroll(disable)
    for (uint64_t i = 0; i < count; i++)
        difference |= (a[i] ^ b[i]) & mask[i];
    return difference;
}

RARE void publish_gap(struct inline_progress *progress, const uint64_t *now, uint64_t words)
{
    copy_words(progress->gap_old, progress->last, words);
    copy_words(progress->gap_new, now, words);
    STORE(progress->counts.gap_at, progress->counts.version / 2);
    copy_words(progress->last, now, words);
}

/* The lanes hold what the dropped records would have sent, so all start afresh. */
RARE void drop_records(struct inline_region *region)
{
    struct inline_shared *shared = &region->file.shared;

    if (shared->next_head == shared->head)
        return;
    for (int i = 0; i < INLINE_LANES; i++)
        STORE(region->own.windows[i].high, 0);
    shared->next_head = shared->head;
}

ALWAYS_INLINE void mirror(struct inline_private *own, const uint64_t *alias, uint64_t first,
                          uint64_t count)
{
#pragma clang loop unroll(disable)
    for (uint64_t i = first; i < first + count; i++)
        own->before[i] = own->after[i] = LOAD(alias[i]);
}

/* `touched` has a bit for each watch that the store overlaps. `is_simple` is a constant: it says
 * that there is one, and that it and the store lie within the same word. */
#define TOUCHED_FOREACH(index)                                                                     \
    for (uint64_t rest = touched, index; rest && ((index) = __builtin_ctzll(rest), true);          \
         rest = is_simple ? 0 : rest & (rest - 1))
#define WORDS_OF(watch) (is_simple ? 1 : (watch)->words)

/* Runs the instruction on a copy of the bytes, and applies the filters to the result. */
ALWAYS_INLINE enum outcome prepare(struct inline_frame *frame, struct inline_region *region,
                                   const struct inline_site *site, const uint64_t *alias,
                                   uint64_t touched, bool is_simple)
{
    struct inline_private *own = &region->own;
    const uint64_t offset = frame->address % INLINE_PAGE;

    mirror(own, alias, offset / 8, is_simple ? 1 : (offset + site->size - 1) / 8 - offset / 8 + 1);
    if (!is_simple)
        TOUCHED_FOREACH(i)
    mirror(own, alias, region->config.watches[i].first, region->config.watches[i].words);
    ((void (*)(void *, struct inline_frame *))site->execute)((uint8_t *)own->after + offset, frame);
    TOUCHED_FOREACH(i)
    {
        const struct inline_watch *watch = &region->config.watches[i];
        struct inline_progress *progress = &region->file.shared.progress[i];
        const uint64_t *before = &own->before[watch->first];

        if (words_differ(before, progress->last, watch->bytes, WORDS_OF(watch)))
            publish_gap(progress, before, watch->words);
        frame->has_failed = false;
        if ((watch->wants_changes && !words_differ(before, &own->after[watch->first],
                                                   watch->change_mask, WORDS_OF(watch))) ||
            (watch->condition && !((bool (*)(struct inline_frame *))watch->condition)(frame) &&
             !frame->has_failed))
            continue;

        const enum outcome outcome = watch->stops ? MUST_TRAP : record_hit(frame, region, i);
        if (outcome != STORED)
            return outcome;
    }
    return STORED;
}

ALWAYS_INLINE void publish(const struct inline_frame *frame, struct inline_region *region,
                           uint64_t touched, bool is_simple)
{
    struct inline_shared *shared = &region->file.shared;

    /* Whoever sees the new version has to find the record. */
    if (frame->is_stored)
        STORE(shared->head, shared->next_head);
    TOUCHED_FOREACH(i)
    {
        const struct inline_watch *watch = &region->config.watches[i];
        struct inline_progress *progress = &shared->progress[i];

        if (frame->is_stored)
            copy_words(progress->last, &region->own.after[watch->first], WORDS_OF(watch));
        STORE(progress->counts.version, progress->counts.version + (frame->is_stored ? 1 : -1));
    }
}

ALWAYS_INLINE enum outcome try_store(struct inline_frame *frame, struct inline_region *region,
                                     const struct inline_site *site, uint64_t touched,
                                     bool is_simple)
{
    struct inline_private *own = &region->own;
    uint64_t *alias = region->file.aliases[region->config.watches[__builtin_ctzll(touched)].page];
    const uint64_t offset = frame->address % INLINE_PAGE;
    const enum outcome outcome =
        LOAD(own->is_shared) ? prepare(frame, region, site, alias, touched, is_simple) : MUST_TRAP;

    if (outcome != STORED)
        return outcome;
    TOUCHED_FOREACH(i)
    {
        uint64_t *version = &region->file.shared.progress[i].counts.version;

        STORE(*version, *version + 1);
    }
    ((void (*)(void *, struct inline_frame *, const void *, const void *))site->commit)(
        (uint8_t *)alias + offset, frame, (uint8_t *)own->before + offset,
        (uint8_t *)own->after + offset);
    publish(frame, region, touched, is_simple);
    return frame->is_stored ? STORED : MUST_REPEAT;
}

ALWAYS_INLINE enum outcome try_locked(struct inline_frame *frame, struct inline_region *region,
                                      const struct inline_site *site, uint64_t touched,
                                      bool is_simple)
{
    if (!try_lock(&region->own, frame))
        return MUST_WAIT;

    const enum outcome outcome = try_store(frame, region, site, touched, is_simple);
    if (outcome != STORED)
        drop_records(region);
    STORE(region->own.lock, 0);
    return outcome;
}

__attribute__((noinline)) static void store_patiently(struct inline_frame *frame,
                                                      struct inline_region *region,
                                                      const struct inline_site *site,
                                                      uint64_t touched)
{
    for (unsigned round = 0; worker_is_alive(region); round++) {
        const enum outcome outcome = try_locked(frame, region, site, touched, false);

        if (outcome == STORED && LOAD(region->own.is_stuck))
            STORE(region->own.is_stuck, false);
        if (outcome == STORED || outcome == MUST_TRAP || LOAD(region->own.is_stuck))
            return;
        if (round == STORE_ROUNDS)
            STORE(region->own.is_stuck, true);
        if (outcome == MUST_WAIT)
            wait_a_round(round);
    }
    retire(region, frame, 0);
}

/* Makes a store near a watch, and sets `is_stored`. Otherwise the trampoline runs the instruction
 * itself, and the slot traps it. */
ENTRY void on_store(struct inline_frame *frame, struct inline_region *region,
                    const struct inline_site *site)
{
    enum { LINE = 64 };
    const struct inline_config *config = &region->config;
    const uint64_t address = frame->address, size = site->size;
    uint64_t touched = 0;

#pragma clang loop unroll(disable)
    for (uint64_t i = 0; i < config->watch_count; i++)
        touched |= (uint64_t)(address + size - 1 - config->watches[i].address <
                              config->watches[i].size + size - 1)
                   << i;
    frame->site = (uintptr_t)site;
    frame->region = (uintptr_t)region;
    if (!worker_is_alive(region)) {
        retire(region, frame, 0);
        return;
    }
    /* The commit of a short store is locked, and a lock across two cache lines may be fatal. */
    if (!touched ||
        (size <= 8 ? address % LINE + size > LINE : address % INLINE_PAGE + size > INLINE_PAGE))
        return;
    if (!(touched & (touched - 1)) && config->watches[__builtin_ctzll(touched)].words == 1 &&
        address % 8 + size <= 8 && !LOAD(region->own.is_stuck)) {
        const enum outcome outcome = try_locked(frame, region, site, touched, true);

        if (outcome == STORED || outcome == MUST_TRAP)
            return;
    }
    store_patiently(frame, region, site, touched);
}
