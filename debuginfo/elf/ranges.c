/* Sorts address ranges, and finds the one that holds an address by binary search. */
#include "debuginfo/elf/ranges.h"

void ranges_add(UT_array *ranges, uint64_t start, uint64_t end, uint64_t value)
{
    if (start && start < end)
        array_push(ranges, &(struct range){.start = start, .end = end, .value = value});
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

void ranges_sort(UT_array *ranges)
{
    uint64_t max_end = 0;

    if (ranges->d)
        utarray_sort(ranges, compare_ranges);
    ARRAY_FOREACH (struct range, range, ranges)
        range->max_end = max_end = MAX(max_end, range->end);
}

const struct range *ranges_find(const UT_array *ranges, uint64_t address)
{
    const struct range *all = ARRAY_DATA(const struct range, ranges);
    size_t low = 0, high = utarray_len(ranges);

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (all[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low > 0 && all[low - 1].max_end > address; low--)
        if (all[low - 1].end > address)
            return &all[low - 1];
    return NULL;
}
