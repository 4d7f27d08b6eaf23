/* Keeps an inaccessible page at the limit of the main stack, while pages of that stack are
 * watched. */
#include "daemon/engine/pages/stack_guard.h"

#include "daemon/engine/pages/scratch.h"

/* The kernel's stack_guard_gap: a stack stays this many pages away from an accessible mapping. */
enum { KERNEL_GAP_PAGES = 256 };

/* Each process in the address space has a limit of its own, and none may overflow too early. */
static uint64_t find_limit(const struct pages_space *space)
{
    uint64_t highest = 0;

    for (const struct pages_process *process = space->processes; process; process = process->next) {
        const uint64_t limit = pages_process_is_present(process)
                                   ? proc_limit(process->target->dir, "Max stack size")
                                   : 0;

        highest = MAX(highest, limit);
    }
    return highest;
}

static unsigned own_protection(struct protection_table *table, uint64_t address)
{
    const struct page *page = protection_find(table, address);
    const struct mapping *mapping = maps_cache_find(&table->maps, address);

    return page ? page->original : mapping ? mapping->protection : 0;
}

/* Returns where the mapping that starts at `low` would end if no page were closed. */
static uint64_t find_unsplit_end(struct protection_table *table, uint64_t low)
{
    const unsigned protection = own_protection(table, low);
    uint64_t end = low;

    for (bool goes_on = true; goes_on;) {
        const struct mapping *mapping = maps_cache_find(&table->maps, end);
        const bool is_watched = protection_find(table, end);

        if (!mapping || mapping->inode || own_protection(table, end) != protection)
            break;
        end = is_watched ? end + table->page_size : mapping->end;
        goes_on = protection_find(table, end - table->page_size) || protection_find(table, end);
    }
    return end;
}

/* Returns where the guard belongs. Its `end` is 0 if none is needed. */
static struct stack_guard plan(struct pages_space *space)
{
    struct protection_table *table = &space->table;
    const uint64_t page_size = table->page_size, present = space->stack_guard.end;
    const struct mapping *lowest = maps_cache_load(&table->maps)
                                       ? maps_cache_find(&table->maps, table->maps.stack_start)
                                       : NULL;
    const struct mapping *first = lowest ? utarray_front(table->maps.mappings) : NULL;
    struct stack_guard guard = {0};

    while (lowest != first && lowest[-1].end == lowest->start && lowest->start != present)
        lowest--;
    if (lowest == first)
        return guard;

    const struct mapping *below = lowest - 1 - (lowest[-1].end == present && lowest - 1 != first);
    const uint64_t low = lowest->start, top = find_unsplit_end(table, low);
    guard.gap_start = below->end;
    /* Watched bytes beyond the limit count too, so that we learn when the stack can reach them. */
    if (!protection_next(table, NULL, guard.gap_start, top - guard.gap_start))
        return guard;
    guard.top = top;
    guard.limit = find_limit(space);

    const uint64_t end = MIN(low, top - MIN(top, guard.limit & -page_size));
    if (guard.limit &&
        end > guard.gap_start + (below->protection ? KERNEL_GAP_PAGES * page_size : 0))
        guard.end = end;
    return guard;
}

/* The cached mappings may be out of date, since a stack grows without a system call. */
static struct stack_guard plan_afresh(struct pages_space *space)
{
    maps_cache_forget(&space->table.maps);
    return plan(space);
}

void stack_guard_remove(struct pages_space *space, struct injection *injection)
{
    const uint64_t page_size = space->table.page_size;
    const uint64_t address = space->stack_guard.end - page_size;

    if (!space->stack_guard.end || INJECT(injection, "munmap", address, page_size))
        return;
    space->stack_guard.end = 0;
    maps_cache_forget(&space->table.maps);
}

void stack_guard_update(struct pages_space *space, struct injection *injection)
{
    const uint64_t page_size = space->table.page_size;

    for (const struct pages_thread *task = space->threads; task; task = task->hh.next)
        if (task->hides_guard)
            return;
    if (!space->stack_guard.end && !plan(space).limit)
        return;

    struct stack_guard guard = plan_afresh(space);
    if (guard.end != space->stack_guard.end) {
        stack_guard_remove(space, injection);
        if (space->stack_guard.end)
            return;
        if (guard.end && !pages_space_map(space, injection, guard.end - page_size, page_size,
                                          PROT_NONE, MAP_PRIVATE | MAP_FIXED_NOREPLACE))
            guard.end = 0;
    }
    space->stack_guard = guard;
}

bool stack_guard_overlaps(const struct pages_space *space, uint64_t address, uint64_t size)
{
    const uint64_t page_size = space->table.page_size, end = space->stack_guard.end;

    return end && ranges_overlap(end - page_size, page_size, address, size);
}

void stack_guard_note_remapping(struct pages_space *space, uint64_t address, uint64_t size)
{
    const struct stack_guard *guard = &space->stack_guard;
    const uint64_t reach = guard->limit + KERNEL_GAP_PAGES * space->table.page_size;

    space->may_grow_stack |= guard->limit && guard->limit < guard->top &&
                             ranges_overlap(guard->top - reach, reach, address, size);
}

bool stack_guard_check_access(struct pages_space *space, uint64_t address, uint64_t size)
{
    const struct stack_guard *guard = &space->stack_guard;
    const bool is_outdated =
        guard->end &&
        ranges_overlap(guard->gap_start, guard->end - guard->gap_start, address, size) &&
        plan_afresh(space).end != guard->end;

    space->may_grow_stack |= is_outdated;
    return is_outdated;
}

bool stack_guard_check_limit(struct pages_space *space)
{
    const bool has_changed =
        space->stack_guard.limit && find_limit(space) != space->stack_guard.limit;

    space->may_grow_stack |= has_changed;
    return has_changed;
}

bool stack_guard_take_fault(struct pages_space *space, struct thread *thread)
{
    if (!space->stack_guard.end || thread->state != THREAD_STOPPED || thread->signal != SIGSEGV ||
        thread->stop.kind != STOP_SIGNAL ||
        (thread->info.si_code != SEGV_MAPERR && thread->info.si_code != SEGV_ACCERR))
        return false;

    const uint64_t address = arch_plain_address(space->arch, (uintptr_t)thread->info.si_addr);
    if (stack_guard_check_access(space, address, 1))
        return true;
    if (stack_guard_overlaps(space, address, 1)) {
        thread->info.si_code = SEGV_MAPERR;
        thread_ptrace(thread, PTRACE_SETSIGINFO, 0, (uintptr_t)&thread->info);
    }
    return false;
}
