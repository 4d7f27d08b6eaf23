/* Keeps a checksum of the watched bytes on each page, and compares it with the memory. */
#include "daemon/engine/pages/checksums.h"

#include <inttypes.h>

#include "daemon/engine/pages/hits.h"

enum { UNIT = sizeof(uint32_t), KEYS = 1024, BLOCK = KEYS * UNIT, BYTES_PER_CHECK = 4 << 20 };
enum { PAGEMAP_ENTRIES = 512, PAGES_BEFORE_PAGEMAP = 8 };

/* The flags of an entry in /proc/PID/pagemap for a page that is present, and for one in swap. */
#define PAGEMAP_IN_USE (UINT64_C(3) << 62)

/* One pass over many pages. It remembers a part of the pagemap. */
struct scan {
    const struct protection_table *table;
    unsigned pages_read;
    uint64_t first, count, entries[PAGEMAP_ENTRIES];
};

/* The checksum is the sum of each 32-bit unit times a 64-bit key for its address. With arbitrary
 * keys, a change goes unnoticed about once in 2^32 at worst. */
static const uint64_t *get_keys(void)
{
    static uint64_t keys[KEYS];
    unsigned short seed[3] = {1, 2, 3};

    for (size_t i = keys[0] ? KEYS : 0; i < KEYS; i++) {
        const uint64_t high = (uint32_t)jrand48(seed);

        keys[i] = high << 32 | (uint32_t)jrand48(seed) | 1;
    }
    return keys;
}

/* `bytes` holds the memory from `start` on, within one block of KEYS units. */
static uint64_t sum_in_block(const uint8_t *bytes, uint64_t start, uint64_t size)
{
    const uint64_t *key = get_keys() + start / UNIT % KEYS;
    const size_t skipped = start % UNIT, head = MIN(size, -start % UNIT);
    const uint8_t *end = bytes + size;
    uint64_t sum = 0;
    uint32_t unit = 0;

    if (head) {
        memcpy((uint8_t *)&unit + skipped, bytes, head);
        sum = unit * *key++;
    }
    for (bytes += head; end - bytes >= UNIT; bytes += UNIT) {
        memcpy(&unit, bytes, UNIT);
        sum += unit * *key++;
    }
    if (bytes < end) {
        unit = 0;
        memcpy(&unit, bytes, end - bytes);
        sum += unit * *key;
    }
    return sum;
}

/* A large page has several blocks, and each gets another multiple of the keys. */
static uint64_t sum_of(const uint8_t *bytes, uint64_t start, uint64_t end)
{
    uint64_t sum = 0;

    for (uint64_t at = start, stop; at < end; at = stop) {
        stop = MIN(end, (at / BLOCK + 1) * BLOCK);
        sum += sum_in_block(bytes + (at - start), at, stop - at) * get_keys()[at / BLOCK % KEYS];
    }
    return sum;
}

/* A probe on shared memory has had a notice that covers all such changes. A probe on one thread
 * ignores the others' writes. */
static bool wants_checksum(const struct probe *probe)
{
    return probe->state->size && !probe->tid && !(probe->state->flags & PROBE_SHARED);
}

/* Anonymous memory that has never been used is all zeros. Reading it would take long, and give the
 * process page tables for it. For a few pages, that is cheaper than asking. */
static bool is_unused(struct scan *scan, const struct page *page)
{
    const uint64_t index = page->address / scan->table->page_size;

    if (!page->is_anonymous || scan->pages_read++ < PAGES_BEFORE_PAGEMAP)
        return false;
    if (index - scan->first >= scan->count) {
        const ssize_t got = pread(scan->table->pagemap, scan->entries, sizeof scan->entries,
                                  (off_t)(index * sizeof *scan->entries));

        scan->first = index;
        scan->count = MAX(got, 0) / sizeof *scan->entries;
    }
    return scan->count && !(scan->entries[index - scan->first] & PAGEMAP_IN_USE);
}

/* An acquired page may hold an access that is yet to be reported, so its snapshot counts. */
static bool sum_span(struct scan *scan, const struct page *page, const struct span *span,
                     uint64_t *sum)
{
    const struct memory memory = breakpoints_memory(scan->table->memory);
    const uint64_t start = MAX(span->start, page->address);
    const uint64_t end = MIN(span->end, page->address + scan->table->page_size);

    if (!page->is_mapped || !wants_checksum(span->probe))
        return false;
    if (page->before || is_unused(scan, page)) {
        *sum = page->before ? sum_of(page->before + (start - page->address), start, end) : 0;
        return true;
    }

    AUTO_FREE uint8_t *bytes = xreallocarray(NULL, 1, end - start);
    if (!memory_read(&memory, start, bytes, end - start))
        return false;
    *sum = sum_of(bytes, start, end);
    return true;
}

void checksums_note_remapping(const struct protection_table *table, uint64_t address, uint64_t size)
{
    struct scan scan = {.table = table};

    PAGES_FOREACH (page, table, address, size)
        ARRAY_FOREACH (struct span, span, page->spans)
            if (!span->has_checksum || !page->is_mapped)
                span->has_checksum = sum_span(&scan, page, span, &span->checksum);
}

void checksums_accept(const struct protection_table *table, struct page *page, uint64_t address,
                      uint64_t size)
{
    AUTO_FREE uint8_t *now = xreallocarray(NULL, 1, size);
    const bool is_known = page->before && protection_read(table, address, now, size);
    uint8_t *old = is_known ? page->before + (address - page->address) : NULL;

    if (is_known && !memcmp(old, now, size))
        return;
    ARRAY_FOREACH (struct span, span, page->spans) {
        const uint64_t start = MAX(span->start, address), end = MIN(span->end, address + size);

        if (start >= end)
            continue;
        span->has_checksum &= is_known;
        if (span->has_checksum)
            span->checksum += sum_of(now + (start - address), start, end) -
                              sum_of(old + (start - address), start, end);
    }
    if (is_known)
        memcpy(old, now, size);
}

void checksums_reset(const struct protection_table *table, uint64_t address, uint64_t size)
{
    struct scan scan = {.table = table};

    PAGES_FOREACH (page, table, address, size) {
        const uint64_t start = MAX(address, page->address);

        if (page->before) {
            checksums_accept(table, page, start,
                             MIN(address + size, page->address + table->page_size) - start);
            continue;
        }
        ARRAY_FOREACH (struct span, span, page->spans)
            if (span->start < address + size && address < span->end)
                span->has_checksum = sum_span(&scan, page, span, &span->checksum);
    }
}

/* There is one notice until the probe's next trap, however many pages change. */
static void tell_of_change(const struct protection_table *table, const struct page *page,
                           const struct span *span)
{
    const struct probe *probe = span->probe;
    const uint64_t start = MAX(span->start, page->address), stamp = probe->state->traps + 1;

    if (TAKE_AS(((struct probe_data *)probe->data)->change_told_at, stamp) != stamp &&
        !target_is_forbidden(probe->target))
        probe_notice(probe,
                     "the bytes have changed unseen, as by another process, a device or the "
                     "kernel; the first change found is in the %" PRIu64 " bytes at %#" PRIx64,
                     MIN(span->end, page->address + table->page_size) - start, start);
}

static void check_span(struct scan *scan, const struct page *page, struct span *span)
{
    uint64_t sum;

    if ((page->users && !page->before) || !sum_span(scan, page, span, &sum))
        return;
    if (span->has_checksum && span->checksum != sum)
        tell_of_change(scan->table, page, span);
    span->checksum = sum;
    span->has_checksum = true;
}

static void check_page(struct scan *scan, const struct page *page)
{
    ARRAY_FOREACH (struct span, span, page->spans)
        check_span(scan, page, span);
}

void checksums_check_probe(const struct protection_table *table, const struct probe *probe)
{
    struct scan scan = {.table = table};

    PAGES_FOREACH (page, table, probe->state->address, probe->state->size)
        ARRAY_FOREACH (struct span, span, page->spans)
            if (span->probe == probe)
                check_span(&scan, page, span);
}

void checksums_check_all(const struct protection_table *table)
{
    struct scan scan = {.table = table};

    for (const struct page *page = table->pages; page; page = page->hh.next)
        check_page(&scan, page);
}

/* Each span takes a read of its own, and so counts as a page. */
void checksums_check_some(struct protection_table *table)
{
    const struct page *page = protection_find(table, table->next_to_check) ?: table->pages;
    struct scan scan = {.table = table};

    for (uint64_t done = 0; page && done < BYTES_PER_CHECK; page = page->hh.next) {
        check_page(&scan, page);
        done += utarray_len(page->spans) * table->page_size;
    }
    table->next_to_check = page ? page->address : 0;
}
