/* Grows a stack over watched bytes before the program does. */
#include "daemon/engine/pages/stack_growth.h"

/* Makes the kernel read the address, which grows a stack as the program's own access would. Where
 * the stack cannot grow, the call just fails. It changes nothing else, since all signals are
 * blocked during an injection. */
static bool can_read(struct injection *injection, uint64_t address)
{
    return !INJECT(injection, "rt_sigprocmask", SIG_BLOCK, address, 0, sizeof(uint64_t));
}

/* A stack with no limit could be grown all the way down to where the heap will be. So only
 * addresses nearer to the mapping above than to the one below are tried, unless that is our
 * guard. */
static bool is_in_reach(struct maps_cache *maps, const struct mapping *next, uint64_t address,
                        uint64_t floor)
{
    const uint64_t below = next == ARRAY_DATA(struct mapping, maps->mappings) ? 0 : next[-1].end;

    return (floor && below == floor) || next->start - address < address - below;
}

/* `first` is the lowest page of a run of watched pages. New stack pages get the protection of the
 * stack's lowest page, so the stack has to reach one page further. A binary search finds how far
 * its limit allows. */
static void grow_past(struct protection_table *table, struct injection *injection, uint64_t first,
                      uint64_t floor)
{
    const uint64_t page_size = table->page_size;
    uint64_t low = first == floor ? first : first - page_size, high = low;

    if (maps_cache_find(&table->maps, low))
        return;

    const struct mapping *next = maps_cache_next(&table->maps, low);
    if (!next || next->shared || !(next->protection & PROT_WRITE) ||
        !is_in_reach(&table->maps, next, low, floor))
        return;

    const uint64_t end = next->start;
    while (high + page_size < end && protection_find(table, high + page_size))
        high += page_size;
    if (!can_read(injection, high))
        return;
    while (low < high) {
        const uint64_t middle = (low + (high - low) / 2) & -page_size;

        if (can_read(injection, middle))
            high = middle;
        else
            low = middle + page_size;
    }
    maps_cache_forget(&table->maps);
    protection_refresh(table, high, end - high);
}

void stacks_grow(struct protection_table *table, struct injection *injection, uint64_t floor)
{
    for (const struct page *page = table->pages; page; page = page->hh.next)
        if (page->applied == page->original &&
            (page->address == floor || !protection_find(table, page->address - table->page_size)))
            grow_past(table, injection, page->address, floor);
}
