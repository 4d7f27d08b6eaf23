/* The table of pages that hold watched bytes. It records the protection that the program gave each
 * page, and the protection that it has now.
 *
 * A page is "closed" while we have removed a permission from it, and "open" while it has the
 * program's own. Before a page may change, a thread acquires it. That takes a snapshot for the old
 * values, and may open the page until it is released. */
#pragma once

#include <sys/mman.h>

#include "daemon/engine/pages/maps_cache.h"
#include "daemon/engine/probe.h"
#include "daemon/tracee/inject.h"

/* The bytes of one probe. Each page that they overlap has a copy. */
struct span {
    uint64_t start, end; /* of the whole probe, not only of this page */
    struct probe *probe;
    bool has_checksum;
    uint64_t checksum; /* of its bytes on this page: see checksums.h */
};

struct page {
    uint64_t address;
    UT_array *spans;
    unsigned read_watches;
    uint8_t original, applied; /* PROT_READ, PROT_WRITE and PROT_EXEC */
    bool is_mapped, is_shared, is_anonymous, is_dirty;
    unsigned users, openers; /* how many sets have acquired it, and how many of those open it */
    uint8_t *before;         /* the snapshot; NULL unless the page is acquired and readable */
    uint8_t *after;          /* its present bytes, if we know them without reading; or NULL */
    UT_hash_handle hh;
};

struct protection_table {
    /* The table holds its own reference to the address space, since the processes may call exec. */
    struct breakpoints *memory;
    uint64_t page_size;
    struct maps_cache maps;
    int pagemap; /* like `memory`, it stays with the address space over an exec */
    struct page *pages;
    UT_array *dirty; /* pages whose protection may have to change */
    size_t open_pages, shared_pages, read_watches;
    uint64_t next_to_check; /* the page at which checksums_check_some goes on */
};

/* The pages that one thread has acquired. */
struct page_set {
    UT_array *pages; /* NULL if there are none */
    bool opens;
};

/* The table owns its pages, but not the probes. */
void protection_init(struct protection_table *table, const struct tracee *tracee);
void protection_done(struct protection_table *table);

/* Returns the watched page that holds the address, or NULL. */
struct page *protection_find(const struct protection_table *table, uint64_t address);
/* Returns the next watched page of the range, or NULL. Start with a `previous` of NULL. The pages
 * come in no fixed order. */
struct page *protection_next(const struct protection_table *table, const struct page *previous,
                             uint64_t address, uint64_t size);

#define PAGES_FOREACH(each, table, address, size)                                                  \
    for (struct page * (each) = NULL; ((each) = protection_next(table, each, address, size));)

/* Returns the permissions that the page loses when it is closed. */
unsigned page_denies(const struct page *page);
/* Whether adding or removing the probe would change the protection of any page. */
bool protection_would_change(const struct protection_table *table, const struct probe *probe,
                             bool adds);
/* Whether the program's own protection allows `access` to all the bytes. */
bool protection_allows(struct protection_table *table, uint64_t address, uint64_t size,
                       unsigned access);

/* These two and protection_acquire only update the table. No thread may run the program's code
 * until protection_apply has made the change in the process. */
void protection_add(struct protection_table *table, struct probe *probe);
void protection_remove(struct protection_table *table, const struct probe *probe);
/* Reads the protection of the range's pages again, after the program has changed its mappings. */
void protection_refresh(struct protection_table *table, uint64_t address, uint64_t size);

/* Adds the page to the set, and takes a snapshot of its bytes unless it has one. If the set
 * `opens`, the next protection_apply opens the page. */
void protection_acquire(struct protection_table *table, struct page_set *acquired,
                        struct page *page);
void protection_acquire_range(struct protection_table *table, struct page_set *acquired,
                              uint64_t address, uint64_t size);
/* Records bytes that debugd has stored in an acquired page, which saves reading them back. Nothing
 * else may have changed the page since it was acquired. */
void protection_note_store(const struct protection_table *table, uint64_t address,
                           const uint8_t *bytes, size_t size);
/* Reads the present bytes. False if they are unreadable. */
bool protection_read(const struct protection_table *table, uint64_t address, void *bytes,
                     size_t size);
/* Whether all pages of the set are open in the process already. */
bool page_set_is_open(const struct page_set *acquired);
/* Empties the set. The next protection_apply closes the pages that no other set keeps open. */
void protection_release(struct protection_table *table, struct page_set *acquired);

/* Whether any page has another protection than it should. It also frees pages that are no longer
 * watched. */
bool protection_needs_applying(struct protection_table *table);
/* Calls mprotect in the process for each page that needs it. If a call fails, this aborts the
 * probes on its pages and returns false. */
bool protection_apply(struct protection_table *table, struct injection *injection);

/* Aborts every probe on the page: see probe_abort. */
void page_abort(const struct page *page, const char *reason);
