/* Reads and writes the memory of a traced process, and keeps the software breakpoints in it. */
#include "daemon/tracee/thread/breakpoints.h"

#include <fcntl.h>

#include "base/hash.h"
#include "base/proc.h"

/* The record stays after its last user has gone, because a thread may have run into the breakpoint
 * and its stop may not have been reported yet. */
struct breakpoint {
    uint64_t address;
    unsigned users;
    uint8_t saved[sizeof((struct arch *)NULL)->breakpoint];
    UT_hash_handle hh;
};

struct breakpoints {
    const struct arch *arch;
    int mem;
    unsigned sharers, inserted;
    struct breakpoint *table;
};

struct breakpoints *breakpoints_new(const struct arch *arch, int dir)
{
    struct breakpoints *set = NEW(struct breakpoints);
    AUTO_CLOSE int live = proc_open_live(dir);

    *set = (struct breakpoints){
        .arch = arch, .mem = openat(live, "mem", O_RDWR | O_CLOEXEC), .sharers = 1};
    return set;
}

bool breakpoints_are_stale(const struct breakpoints *set)
{
    return set->mem < 0 || proc_memory_is_gone(set->mem);
}

struct breakpoints *breakpoints_share(struct breakpoints *set)
{
    set->sharers++;
    return set;
}

static struct breakpoint *find(const struct breakpoints *set, uint64_t address)
{
    struct breakpoint *found;

    HASH_FIND(hh, set->table, &address, sizeof address, found);
    return found;
}

static bool put(const struct breakpoints *set, uint64_t address, const uint8_t *code)
{
    const uint8_t size = set->arch->breakpoint_size;

    return pwrite(set->mem, code, size, (off_t)address) == size;
}

static bool traps_at(const struct breakpoints *set, uint64_t address)
{
    const uint8_t size = set->arch->breakpoint_size;
    uint8_t code[sizeof set->arch->breakpoint];

    return pread(set->mem, code, size, (off_t)address) == size &&
           !memcmp(code, set->arch->breakpoint, size);
}

/* Puts the instruction back, unless the program has unmapped the code or written other code
 * there. */
static void restore(const struct breakpoints *set, const struct breakpoint *breakpoint)
{
    if (traps_at(set, breakpoint->address))
        put(set, breakpoint->address, breakpoint->saved);
}

void breakpoints_free(struct breakpoints *set)
{
    if (!set || --set->sharers)
        return;

    for (const struct breakpoint *each = set->table; each; each = each->hh.next)
        if (each->users)
            restore(set, each);
    HASH_FREE(set->table, free);
    cleanup_close(&set->mem);
    free(set);
}

void breakpoints_clean_copy(const struct breakpoints *original, const struct breakpoints *copy)
{
    for (const struct breakpoint *each = original->table; each; each = each->hh.next)
        restore(copy, each);
}

bool breakpoints_insert(struct breakpoints *set, uint64_t address)
{
    struct breakpoint *breakpoint = find(set, address);
    const struct memory memory = breakpoints_memory(set);

    if (!breakpoint) {
        breakpoint = NEW(struct breakpoint);
        breakpoint->address = address;
        HASH_ADD(hh, set->table, address, sizeof address, breakpoint);
    }
    if (!breakpoint->users &&
        (!memory_read(&memory, address, breakpoint->saved, set->arch->breakpoint_size) ||
         !put(set, address, set->arch->breakpoint)))
        return false;
    set->inserted += !breakpoint->users++;
    return true;
}

void breakpoints_remove(struct breakpoints *set, uint64_t address)
{
    struct breakpoint *breakpoint = find(set, address);

    if (!breakpoint || !breakpoint->users)
        return;
    if (--breakpoint->users)
        return;
    set->inserted--;
    restore(set, breakpoint);
}

void breakpoints_lift(const struct breakpoints *set, uint64_t address, bool lifted)
{
    const struct breakpoint *breakpoint = find(set, address);

    if (breakpoint && breakpoint->users)
        put(set, address, lifted ? breakpoint->saved : set->arch->breakpoint);
}

bool breakpoints_any(const struct breakpoints *set)
{
    return set->inserted;
}

bool breakpoints_has(const struct breakpoints *set, uint64_t address)
{
    const struct breakpoint *breakpoint = find(set, address);

    return breakpoint && breakpoint->users;
}

bool breakpoints_caused_trap(const struct breakpoints *set, uint64_t address)
{
    const struct breakpoint *breakpoint = find(set, address);

    return breakpoint && (breakpoint->users || !traps_at(set, address));
}

struct transfer {
    uint64_t address;
    uint8_t *bytes;
    size_t size;
    bool writes;
};

/* A read gets the saved code. A write replaces the saved code, and leaves the breakpoint. */
static void exchange(const struct arch *arch, struct breakpoint *breakpoint,
                     const struct transfer *transfer)
{
    for (size_t i = 0; breakpoint && breakpoint->users && i < arch->breakpoint_size; i++) {
        const uint64_t offset = breakpoint->address + i - transfer->address;

        if (offset >= transfer->size)
            continue;
        if (transfer->writes)
            breakpoint->saved[i] = transfer->bytes[offset];
        transfer->bytes[offset] = transfer->writes ? arch->breakpoint[i] : breakpoint->saved[i];
    }
}

static void hide_breakpoints(const struct breakpoints *set, const struct transfer *transfer)
{
    const size_t reach = set->arch->breakpoint_size - 1;

    if (!set->inserted)
        return;
    if (transfer->size < HASH_COUNT(set->table))
        for (size_t i = 0; i < transfer->size + reach; i++)
            exchange(set->arch, find(set, transfer->address - reach + i), transfer);
    else
        for (struct breakpoint *each = set->table; each; each = each->hh.next)
            exchange(set->arch, each, transfer);
}

static size_t read_hiding(const struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct breakpoints *set = memory->context;
    const struct memory plain = proc_memory(&set->mem);
    const size_t got = plain.read(&plain, address, buffer, size);

    hide_breakpoints(set, &(struct transfer){address, buffer, got, .writes = false});
    return got;
}

struct memory breakpoints_memory(const struct breakpoints *set)
{
    return (struct memory){.read = read_hiding, .context = set};
}

bool breakpoints_write(const struct breakpoints *set, uint64_t address, const uint8_t *bytes,
                       size_t size)
{
    AUTO_FREE uint8_t *copy = xmemdup(bytes, size);

    hide_breakpoints(set, &(struct transfer){address, copy, size, .writes = true});
    return pwrite(set->mem, copy, size, (off_t)address) == (ssize_t)size;
}
