/* The pages that hold watched bytes: the protection that the program gave each, and the one that it
 * has now. A page is closed unless something holds it open. */
#pragma once

#include <sys/mman.h>

#include "daemon/engine/pages/maps_cache.h"
#include "daemon/engine/probe.h"
#include "daemon/tracee/inject.h"

struct span {
    uint64_t start, end; /* of the whole watch */
    struct probe *probe;
};

struct page {
    uint64_t address;
    UT_array *spans;
    unsigned read_watches;
    uint8_t original, applied; /* PROT_READ, PROT_WRITE and PROT_EXEC */
    bool is_mapped, is_shared, is_dirty;
    unsigned users, openers;
    uint8_t *before; /* while it is held: its bytes as they were last accounted for; or NULL */
    uint8_t *after;  /* and as they are now, if we know that without reading them */
    UT_hash_handle hh;
};

struct protection_table {
    struct breakpoints *memory; /* a reference of its own, since the processes may call exec */
    uint64_t page_size;
    struct maps_cache maps;
    struct page *pages;
    UT_array *dirty; /* pages whose protection may have to change */
    size_t open_pages, shared_pages, read_watches;
};

/* Pages whose changes someone will account for. */
struct page_set {
    UT_array *pages; /* NULL if there are none */
    bool opens;
};

void protection_init(struct protection_table *table, const struct tracee *tracee);
void protection_done(struct protection_table *table);

struct page *protection_find(const struct protection_table *table, uint64_t address);
/* The page of the range that follows `previous`, in no fixed order. */
struct page *protection_next(const struct protection_table *table, const struct page *previous,
                             uint64_t address, uint64_t size);

#define PAGES_FOREACH(each, table, address, size)                                                  \
    for (struct page * (each) = NULL; ((each) = protection_next(table, each, address, size));)

/* The accesses that fault on it while it is closed, and that the program would allow. */
unsigned page_denies(const struct page *page);
/* Whether adding or removing the probe changes what faults. */
bool protection_would_change(const struct protection_table *table, const struct probe *probe,
                             bool adds);
/* Whether the program's own protection allows `access` to all the bytes. */
bool protection_allows(struct protection_table *table, uint64_t address, uint64_t size,
                       unsigned access);

/* No thread may run the program's code between these, or protection_acquire, and protection_apply.
 */
void protection_add(struct protection_table *table, struct probe *probe);
void protection_remove(struct protection_table *table, const struct probe *probe);
/* After the program has changed the mappings of the range. */
void protection_refresh(struct protection_table *table, uint64_t address, uint64_t size);

void protection_acquire(struct protection_table *table, struct page_set *acquired,
                        struct page *page);
void protection_acquire_range(struct protection_table *table, struct page_set *acquired,
                              uint64_t address, uint64_t size);
/* We have written these bytes, and nothing else has changed the held pages. */
void protection_note_store(const struct protection_table *table, uint64_t address,
                           const uint8_t *bytes, size_t size);
bool protection_read(const struct protection_table *table, uint64_t address, void *bytes,
                     size_t size);
/* Whether the pages are open as they stand. */
bool page_set_is_open(const struct page_set *acquired);
void protection_release(struct protection_table *table, struct page_set *acquired);

/* Whether protection_apply has any call to make. */
bool protection_needs_applying(struct protection_table *table);
/* Gives each page the protection that it should have. The watches of a page that refuses are given
 * up, and the result is then false. */
bool protection_apply(struct protection_table *table, struct injection *injection);

void page_abort(const struct page *page, const char *reason);
