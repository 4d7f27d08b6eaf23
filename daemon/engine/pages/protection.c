/* Keeps the table of watched pages and their snapshots, and changes their protection with injected
 * mprotect calls. */
#include "daemon/engine/pages/protection.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>

#include "base/hash.h"
#include "daemon/engine/pages/checksums.h"
#include "daemon/engine/unmapped.h"

enum { READ_WRITE = PROT_READ | PROT_WRITE };

void protection_init(struct protection_table *table, const struct tracee *tracee)
{
    AUTO_CLOSE int live = proc_open_live(tracee->dir);

    *table = (struct protection_table){.memory = breakpoints_share(tracee->breakpoints),
                                       .page_size = sysconf(_SC_PAGESIZE),
                                       .maps.dir = tracee->dir,
                                       .pagemap = openat(live, "pagemap", O_RDONLY | O_CLOEXEC),
                                       .dirty = ARRAY_NEW(struct page *)};
}

static void page_free(struct page *page)
{
    array_free(page->spans);
    free(page->before);
    free(page);
}

void protection_done(struct protection_table *table)
{
    HASH_FREE(table->pages, page_free);
    array_free(table->dirty);
    maps_cache_forget(&table->maps);
    cleanup_close(&table->pagemap);
    breakpoints_free(table->memory);
}

static uint64_t page_start(const struct protection_table *table, uint64_t address)
{
    return address & -table->page_size;
}

struct page *protection_find(const struct protection_table *table, uint64_t address)
{
    const uint64_t start = page_start(table, address);
    struct page *page;

    HASH_FIND(hh, table->pages, &start, sizeof start, page);
    return page;
}

struct page *protection_next(const struct protection_table *table, const struct page *previous,
                             uint64_t address, uint64_t size)
{
    struct page *page = NULL;

    if (size / table->page_size > HASH_COUNT(table->pages)) {
        page = previous ? previous->hh.next : table->pages;
        while (page && !ranges_overlap(page->address, table->page_size, address, size))
            page = page->hh.next;
        return page;
    }
    for (uint64_t at = previous ? previous->address + table->page_size : address;
         !page && at - address < size; at = page_start(table, at) + table->page_size)
        page = protection_find(table, at);
    return page;
}

unsigned page_denies(const struct page *page)
{
    if (!utarray_len(page->spans))
        return 0;
    /* On most CPUs a writable or executable page is also readable. So reads fault only if write
     * permission goes too, and never on code. */
    if (page->read_watches && !(page->original & PROT_EXEC))
        return page->original & PROT_WRITE ? READ_WRITE : page->original & PROT_READ;
    return page->original & PROT_WRITE;
}

static unsigned wanted_protection(const struct page *page)
{
    return page->openers ? page->original : page->original & ~page_denies(page);
}

static bool sees_reads(const struct probe *probe)
{
    return probe->access != ACCESS_WRITE;
}

bool protection_would_change(const struct protection_table *table, const struct probe *probe,
                             bool adds)
{
    const uint64_t end = probe->state->address + probe->state->size, last = adds ? 0 : 1;

    for (uint64_t at = page_start(table, probe->state->address); at < end; at += table->page_size) {
        const struct page *page = protection_find(table, at);

        if (!page || (sees_reads(probe) ? page->read_watches : utarray_len(page->spans)) == last)
            return true;
    }
    return false;
}

bool protection_allows(struct protection_table *table, uint64_t address, uint64_t size,
                       unsigned access)
{
    for (uint64_t at = address; at - address < size;
         at = page_start(table, at) + table->page_size) {
        const struct page *page = protection_find(table, at);
        const struct mapping *mapping = page ? NULL : maps_cache_find(&table->maps, at);
        const unsigned original = page ? page->original : mapping ? mapping->protection : 0;

        if (access & ~original)
            return false;
    }
    return true;
}

static void mark_dirty(struct protection_table *table, struct page *page)
{
    if (!TAKE_AS(page->is_dirty, true))
        array_push(table->dirty, &page);
}

/* mprotect splits a mapping. If the parts are first written while they are apart, the kernel never
 * merges them again, and mremap then refuses the range. So one byte is rewritten before the
 * split. */
static void prepare_for_split(const struct protection_table *table, const struct page *page,
                              const struct mapping *mapping)
{
    const struct memory memory = breakpoints_memory(table->memory);
    uint8_t byte;

    if (mapping->shared || !(page->original & PROT_WRITE) ||
        (mapping->start < page->address &&
         protection_find(table, page->address - table->page_size)))
        return;
    if (memory_read(&memory, page->address, &byte, 1))
        breakpoints_write(table->memory, page->address, &byte, 1);
}

/* If the page still has the protection that we applied, the program has not changed it. */
static void refresh_page(struct protection_table *table, struct page *page)
{
    const struct mapping *mapping = maps_cache_find(&table->maps, page->address);
    const bool is_shared = mapping && mapping->shared;

    if (!mapping) {
        page->original = page->applied = 0;
    } else if (mapping->protection != page->applied) {
        page->original = page->applied = mapping->protection;
        prepare_for_split(table, page, mapping);
    }
    table->shared_pages += is_shared - page->is_shared;
    page->is_shared = is_shared;
    page->is_mapped = mapping;
    /* The kernel's own mappings have no inode either, but are read-only. */
    page->is_anonymous = mapping && !is_shared && !mapping->inode && (page->original & PROT_WRITE);
    ARRAY_FOREACH (const struct span, span, page->spans)
        span->probe->state->flags |= is_shared ? PROBE_SHARED : 0;
    mark_dirty(table, page);
}

static struct page *add_page(struct protection_table *table, uint64_t address)
{
    struct page *page = NEW(struct page);

    page->address = address;
    page->spans = ARRAY_NEW(struct span);
    HASH_ADD(hh, table->pages, address, sizeof address, page);
    refresh_page(table, page);
    return page;
}

void protection_add(struct protection_table *table, struct probe *probe)
{
    struct probe_state *state = probe->state;
    const struct span span = {state->address, state->address + state->size, .probe = probe};

    table->read_watches += sees_reads(probe);
    for (uint64_t at = page_start(table, span.start); at < span.end; at += table->page_size) {
        struct page *page = protection_find(table, at) ?: add_page(table, at);

        state->flags |= page->is_shared ? PROBE_SHARED : 0;
        array_push(page->spans, &span);
        page->read_watches += sees_reads(probe);
        mark_dirty(table, page);
    }
    checksums_check_probe(table, probe);
}

void protection_remove(struct protection_table *table, const struct probe *probe)
{
    table->read_watches -= sees_reads(probe);
    PAGES_FOREACH (page, table, probe->state->address, probe->state->size) {
        size_t index = 0;

        while (ARRAY_DATA(struct span, page->spans)[index].probe != probe)
            index++;
        array_erase(page->spans, index);
        page->read_watches -= sees_reads(probe);
        mark_dirty(table, page);
    }
}

void page_abort(const struct page *page, const char *reason)
{
    ARRAY_FOREACH (const struct span, span, page->spans)
        probe_abort(span->probe, reason);
}

void protection_refresh(struct protection_table *table, uint64_t address, uint64_t size)
{
    PAGES_FOREACH (page, table, address, size) {
        const bool was_mapped = page->is_mapped, was_code = page->original & PROT_EXEC;

        if (!maps_cache_load(&table->maps)) {
            page_abort(page, "the process's mappings can no longer be read");
            continue;
        }
        refresh_page(table, page);
        ARRAY_FOREACH (const struct span, span, page->spans) {
            probe_notice_sharing(span->probe);
            if (was_mapped && !page->is_mapped && span->start >= page->address)
                probe_notice(span->probe, "the bytes have been unmapped or moved: the watch stays "
                                          "on their address");
            if (!was_code && (page->original & PROT_EXEC) && sees_reads(span->probe))
                probe_notice(span->probe,
                             "the page at %#" PRIx64 " holds code now, and reads of it are not "
                             "seen while it does",
                             page->address);
        }
    }
    checksums_note_remapping(table, address, size);
}

void protection_acquire(struct protection_table *table, struct page_set *acquired,
                        struct page *page)
{
    const struct memory memory = breakpoints_memory(table->memory);

    if (!acquired->pages)
        acquired->pages = ARRAY_NEW(struct page *);
    array_push(acquired->pages, &page);
    if (!page->users++ && page->is_mapped) {
        page->before = xreallocarray(NULL, 1, table->page_size);
        if (!memory_read(&memory, page->address, page->before, table->page_size))
            free(TAKE(page->before));
    }
    if (acquired->opens && !page->openers++) {
        table->open_pages++;
        mark_dirty(table, page);
    }
}

void protection_acquire_range(struct protection_table *table, struct page_set *acquired,
                              uint64_t address, uint64_t size)
{
    PAGES_FOREACH (page, table, address, size)
        protection_acquire(table, acquired, page);
}

/* Returns the watched page that contains all of the bytes, or NULL. */
static struct page *find_whole(const struct protection_table *table, uint64_t address, size_t size)
{
    return address % table->page_size + size <= table->page_size ? protection_find(table, address)
                                                                 : NULL;
}

void protection_note_store(const struct protection_table *table, uint64_t address,
                           const uint8_t *bytes, size_t size)
{
    struct page *page = find_whole(table, address, size);

    if (!page || !page->before)
        return;
    page->after = xmemdup(page->before, table->page_size);
    memcpy(page->after + (address - page->address), bytes, size);
}

bool protection_read(const struct protection_table *table, uint64_t address, void *bytes,
                     size_t size)
{
    const struct memory memory = breakpoints_memory(table->memory);
    const struct page *page = find_whole(table, address, size);

    if (!page || !page->after)
        return memory_read(&memory, address, bytes, size);
    memcpy(bytes, page->after + (address - page->address), size);
    return true;
}

bool page_set_is_open(const struct page_set *acquired)
{
    if (acquired->pages)
        ARRAY_FOREACH (struct page *, page, acquired->pages)
            if ((*page)->applied != (*page)->original)
                return false;
    return true;
}

void protection_release(struct protection_table *table, struct page_set *acquired)
{
    AUTO(array_free) UT_array *pages = TAKE(acquired->pages);

    if (!pages)
        return;
    ARRAY_FOREACH (struct page *, each, pages) {
        struct page *page = *each;

        free(TAKE(page->after));
        if (!--page->users)
            free(TAKE(page->before));
        if (acquired->opens && !--page->openers)
            table->open_pages--;
        mark_dirty(table, page);
    }
}

/* The cached mappings are dropped too, since they may show the page as closed. */
static void drop_page(struct protection_table *table, struct page *page)
{
    table->shared_pages -= page->is_shared;
    HASH_DEL(table->pages, page);
    page_free(page);
    maps_cache_forget(&table->maps);
}

bool protection_needs_applying(struct protection_table *table)
{
    struct page **pages = ARRAY_DATA(struct page *, table->dirty);
    size_t kept = 0;

    for (size_t i = 0; i < utarray_len(table->dirty); i++) {
        struct page *page = pages[i];

        page->is_dirty = page->applied != wanted_protection(page);
        if (page->is_dirty)
            pages[kept++] = page;
        else if (!utarray_len(page->spans) && !page->users)
            drop_page(table, page);
    }
    utarray_resize(table->dirty, kept);
    return kept;
}

static int compare_pages(const void *a, const void *b)
{
    const struct page *first = *(struct page *const *)a, *second = *(struct page *const *)b;

    return first->address < second->address ? -1 : 1;
}

static const char *explain_refusal(int64_t result)
{
    if (result == -ENOMEM)
        return "protecting its pages would split the process's memory into more mappings than "
               "the vm.max_map_count sysctl allows: watch fewer, larger ranges";
    return "the kernel does not let the protection of its pages be changed";
}

/* A page counts against RLIMIT_DATA only while it is writable, so mprotect cannot open a page in a
 * process that is over that limit. The kernel's mprotect_fixup skips that check if the process is
 * over RLIMIT_AS too. So the soft RLIMIT_AS is set to 0 for this one call, with every thread
 * stopped. */
static int64_t protect_over_data_limit(const struct protection_table *table,
                                       struct injection *injection, uint64_t address, uint64_t size,
                                       unsigned protection)
{
    const struct memory memory = breakpoints_memory(table->memory);
    const uint64_t place = injection->injector->scratch;
    struct rlimit64 limit;

    tracee_freeze(injection->thread->tracee, FREEZE_ALL);
    if (!place || INJECT(injection, "prlimit64", 0, RLIMIT_AS, 0, place) ||
        !memory_read(&memory, place, &limit, sizeof limit))
        return -ENOMEM;
    limit.rlim_cur = 0;
    if (!breakpoints_write(table->memory, place + sizeof limit, (void *)&limit, sizeof limit) ||
        INJECT(injection, "prlimit64", 0, RLIMIT_AS, place + sizeof limit, 0))
        return -ENOMEM;

    const int64_t result = INJECT(injection, "mprotect", address, size, protection);
    INJECT(injection, "prlimit64", 0, RLIMIT_AS, place, 0);
    return result;
}

static bool apply_run(const struct protection_table *table, struct injection *injection,
                      struct page **pages, size_t count)
{
    const unsigned protection = wanted_protection(*pages);
    const uint64_t address = pages[0]->address, size = count * table->page_size;
    int64_t result = INJECT(injection, "mprotect", address, size, protection);

    if (result == -ENOMEM && (protection & PROT_WRITE))
        result = protect_over_data_limit(table, injection, address, size, protection);
    /* A failed mprotect may have changed some of the pages. So they count as closed, and are
     * restored when the aborted probes are removed. */
    for (size_t i = 0; result != -ESRCH && i < count; i++) {
        if (!result || protection != pages[i]->original ||
            (!utarray_len(pages[i]->spans) && result != -ENOMEM))
            pages[i]->applied = protection;
        if (result)
            page_abort(pages[i], explain_refusal(result));
    }
    return !result;
}

bool protection_apply(struct protection_table *table, struct injection *injection)
{
    bool worked = true;

    if (!protection_needs_applying(table))
        return true;
    utarray_sort(table->dirty, compare_pages);

    struct page **pages = ARRAY_DATA(struct page *, table->dirty);
    for (size_t first = 0, end = 1; first < utarray_len(table->dirty); first = end++) {
        while (end < utarray_len(table->dirty) &&
               pages[end]->address == pages[end - 1]->address + table->page_size &&
               wanted_protection(pages[end]) == wanted_protection(pages[first]))
            end++;
        worked &= apply_run(table, injection, pages + first, end - first);
    }
    protection_needs_applying(table);
    return worked;
}
