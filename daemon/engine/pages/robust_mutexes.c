/* Marks the robust mutexes of a killed thread as abandoned, through a mapping of our own. The rules
 * are those of the kernel's robust-futex-ABI.rst. */
#include "daemon/engine/pages/robust_mutexes.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "daemon/engine/pages/checksums.h"
#include "daemon/engine/pages/mapped_file.h"
#include "daemon/engine/pages/scratch.h"

/* The kernel reads a mutex's link too, which libc keeps this close behind its word. */
enum { MUTEX_SIZE = 40 };

/* The kernel tells us a thread's list only if the program has our word size. */
static bool must_ask_for_list(const struct pages_space *space, const struct pages_thread *task)
{
    return space->arch->word_size != sizeof(long) && !task->robust.knows_head &&
           thread_takes_injection(task->thread) && !task->thread->signal;
}

static void ask_for_list(struct pages_space *space, struct pages_thread *task)
{
    AUTO(injection_end) struct injection injection;

    task->robust.knows_head = true;
    pages_space_inject(space, task, &injection);

    const uint64_t place = space->injector.scratch;
    if (!INJECT(&injection, "get_robust_list", 0, place, place + sizeof(uint64_t)))
        task->robust.head = tracee_read_word(task->thread->tracee, place, 0);
}

/* The lowest bit of a link marks a priority-inheriting mutex. */
static void find_words(const struct pages_thread *task, UT_array *words)
{
    enum { FIRST, WORD_OFFSET, PENDING };
    const struct tracee *tracee = task->thread->tracee;
    const uint64_t word_mask = UINT64_MAX >> (64 - 8 * tracee->arch->word_size);
    uintptr_t head = task->robust.head;

    if (!head)
        syscall(SYS_get_robust_list, task->tid, &head, &(size_t){0});
    if (!head)
        return;

    const uint64_t offset = tracee_read_word(tracee, head, WORD_OFFSET);
    const uint64_t pending = tracee_read_word(tracee, head, PENDING) & ~UINT64_C(1);
    uint64_t entry = head;
    while ((entry = tracee_read_word(tracee, entry, FIRST) & ~UINT64_C(1)) && entry != head &&
           utarray_len(words) < ROBUST_LIST_LIMIT)
        array_push(words, &(uint64_t){(entry + offset) & word_mask});
    if (pending)
        array_push(words, &(uint64_t){(pending + offset) & word_mask});
}

static bool is_any_closed(const struct protection_table *table, const UT_array *words)
{
    ARRAY_FOREACH (const uint64_t, word, words) {
        const struct page *page = protection_find(table, *word);

        if (page && page->applied != page->original)
            return true;
    }
    return false;
}

static bool is_any_watched(const struct protection_table *table, const UT_array *words)
{
    ARRAY_FOREACH (const uint64_t, word, words) {
        const struct page *page = protection_find(table, *word);

        if (page && page->is_shared && page_denies(page))
            return true;
    }
    return false;
}

bool robust_mutexes_are_watched(const struct protection_table *table,
                                const struct pages_thread *task)
{
    AUTO(array_free) UT_array *words = ARRAY_NEW(uint64_t);

    find_words(task, words);
    return is_any_watched(table, words);
}

/* A mutex in private memory has no waiter that outlives the process. */
static bool can_map_all(struct protection_table *table, const struct pages_thread *task,
                        const UT_array *words)
{
    AUTO_CLOSE int dir = -1;

    error_free(proc_open(task->tid, &dir));
    ARRAY_FOREACH (const uint64_t, word, words) {
        const struct mapping *mapping = maps_cache_find(&table->maps, *word);
        const bool is_shared = mapping && mapping->shared;
        AUTO_CLOSE int file = is_shared ? mapped_file_open(dir, *word, O_RDWR, &(uint64_t){0}) : -1;

        if (is_shared && file < 0)
            return false;
    }
    return true;
}

static bool are_same(const UT_array *first, const UT_array *second)
{
    const size_t size = utarray_len(first) * sizeof(uint64_t);

    return utarray_len(first) == utarray_len(second) &&
           (!size || !memcmp(first->d, second->d, size));
}

bool robust_mutexes_need_check(const struct pages_space *space, const struct pages_thread *task)
{
    return space->table.shared_pages && (!task->robust.words || must_ask_for_list(space, task));
}

void robust_mutexes_check(struct pages_space *space, struct pages_thread *task)
{
    struct protection_table *table = &space->table;
    struct robust_list_state *robust = &task->robust;
    AUTO(array_free) UT_array *earlier = TAKE_AS(robust->words, ARRAY_NEW(uint64_t));

    if (must_ask_for_list(space, task))
        ask_for_list(space, task);
    find_words(task, robust->words);
    if (earlier && are_same(earlier, robust->words))
        return;
    protection_release(table, &robust->kept_open);
    if (!is_any_watched(table, robust->words) || can_map_all(table, task, robust->words))
        return;
    ARRAY_FOREACH (const uint64_t, word, robust->words)
        protection_acquire_range(table, &robust->kept_open, *word, MUTEX_SIZE);
    tracee_freeze(task->thread->tracee, FREEZE_CODE);
}

void robust_mutexes_renew_snapshots(const struct pages_space *space)
{
    /* A call in progress needs the snapshot from before it began. */
    for (const struct pages_thread *task = space->threads; task; task = task->hh.next)
        if (task->acquired.pages)
            return;
    for (const struct pages_thread *task = space->threads; task; task = task->hh.next)
        if (task->robust.kept_open.pages)
            ARRAY_FOREACH (struct page *, page, task->robust.kept_open.pages)
                if ((*page)->is_shared)
                    checksums_accept(&space->table, *page, (*page)->address,
                                     space->table.page_size);
}

/* `owner` is the thread's id as the program knows it. */
static void abandon(int dir, uint64_t address, uint32_t owner)
{
    const size_t page_size = getpagesize();
    uint64_t offset;
    AUTO_CLOSE int file = mapped_file_open(dir, address, O_RDWR, &offset);
    struct stat status;

    if (address % sizeof owner || file < 0 || fstat(file, &status) ||
        offset + sizeof owner > (uint64_t)status.st_size)
        return;

    uint8_t *page = mmap(NULL, page_size, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                         (off_t)(offset & -page_size));
    if (page == MAP_FAILED)
        return;

    uint32_t *word = (uint32_t *)(page + offset % page_size);
    uint32_t value = __atomic_load_n(word, __ATOMIC_SEQ_CST);
    while ((value & FUTEX_TID_MASK) == owner)
        if (__atomic_compare_exchange_n(word, &value, (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED,
                                        false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
            syscall(SYS_futex, word, FUTEX_WAKE, 1);
            break;
        }
    munmap(page, page_size);
}

/* The kernel gives up the whole list at its first fault, and a mutex's next owner overwrites its
 * link. So all the mutexes are found first, and those on other pages are marked here too. */
void robust_mutexes_abandon(const struct protection_table *table, const struct pages_thread *task)
{
    AUTO(array_free) UT_array *words = ARRAY_NEW(uint64_t);
    AUTO_CLOSE int dir = -1;
    pid_t ids[PID_LEVELS];

    find_words(task, words);
    if (!is_any_closed(table, words))
        return;
    error_free(proc_open(task->tid, &dir));

    const size_t levels = proc_namespace_ids(dir, "status", "NSpid", ids);
    if (!levels)
        return;
    ARRAY_FOREACH (const uint64_t, word, words)
        abandon(dir, *word, ids[levels - 1]);
}
