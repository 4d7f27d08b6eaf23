/* Marks the robust mutexes of a killed thread as abandoned, through a mapping of our own. The rules
 * are those of the kernel's robust-futex-ABI.rst. */
#include "daemon/engine/pages/robust_mutexes.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "daemon/engine/pages/mapped_file.h"

bool robust_mutexes_need_list(const struct pages_space *space, const struct pages_thread *task)
{
    return space->arch->word_size != sizeof(long) && space->table.shared_pages &&
           space->is_set_up && !task->knows_robust_list && thread_takes_injection(task->thread);
}

void robust_mutexes_find_list(struct pages_space *space, struct pages_thread *task)
{
    AUTO(injection_end) struct injection injection;

    task->knows_robust_list = true;
    pages_space_inject(space, task, &injection);

    const uint64_t place = space->injector.scratch;
    if (!INJECT(&injection, "get_robust_list", 0, place, place + sizeof(uint64_t)))
        task->robust_list = tracee_read_word(task->thread->tracee, place, 0);
}

/* The lowest bit of a link marks a priority-inheriting mutex. */
static void find_words(const struct pages_thread *task, UT_array *words)
{
    enum { FIRST, WORD_OFFSET, PENDING };
    const struct tracee *tracee = task->thread->tracee;
    const uint64_t word_mask = UINT64_MAX >> (64 - 8 * tracee->arch->word_size);
    uintptr_t head = task->robust_list;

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
