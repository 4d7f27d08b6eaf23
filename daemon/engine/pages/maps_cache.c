/* Reads and caches a process's mappings, and finds room among them. */
#include "daemon/engine/pages/maps_cache.h"

enum { DISTANCE_BELOW_PROGRAM = 256 << 20 };

static void add_mapping(const struct mapping *mapping, void *context)
{
    struct maps_cache *maps = context;

    maps->has_kernel_rings |= !strcmp(mapping->path, "anon_inode:[io_uring]") ||
                              !strcmp(mapping->path, "/[aio] (deleted)");
    if (!strcmp(mapping->path, "[stack]"))
        maps->stack_start = mapping->start;
    ((struct mapping *)array_push(maps->mappings, mapping))->path = NULL;
}

bool maps_cache_load(struct maps_cache *maps)
{
    if (!maps->mappings) {
        maps->mappings = ARRAY_NEW(struct mapping);
        maps->has_kernel_rings = false;
        proc_mappings(maps->dir, add_mapping, maps);
    }
    return utarray_len(maps->mappings);
}

void maps_cache_forget(struct maps_cache *maps)
{
    cleanup_array_free(&maps->mappings);
    maps->mappings = NULL;
}

static int compare_with_mapping(const void *key, const void *element)
{
    const uint64_t address = *(const uint64_t *)key;
    const struct mapping *mapping = element;

    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *maps_cache_find(struct maps_cache *maps, uint64_t address)
{
    return maps_cache_load(maps) ? utarray_find(maps->mappings, &address, compare_with_mapping)
                                 : NULL;
}

const struct mapping *maps_cache_next(struct maps_cache *maps, uint64_t address)
{
    maps_cache_load(maps);
    ARRAY_FOREACH (const struct mapping, mapping, maps->mappings)
        if (mapping->start > address)
            return mapping;
    return NULL;
}

/* For a position-independent program, the address is just below it. Nothing grows into that space,
 * and sanitizers, which check where every mapping lies, accept it.
 *
 * Otherwise it is the middle of the widest gap. The gap below the stack is left out, since the
 * stack grows into it and libc takes its size for the stack's. */
uint64_t maps_cache_unused_address(struct maps_cache *maps)
{
    const struct mapping *first = maps_cache_next(maps, 0);
    uint64_t end = 0, widest = 0, place = 0;

    if (first && first->start > UINT32_MAX)
        return first->start - DISTANCE_BELOW_PROGRAM;
    ARRAY_FOREACH (const struct mapping, mapping, maps->mappings) {
        /* x86's vsyscall page lies in the kernel's half. */
        if ((int64_t)mapping->start > 0 && mapping->start != maps->stack_start &&
            mapping->start - end > widest) {
            widest = mapping->start - end;
            place = end + widest / 2;
        }
        end = mapping->end;
    }
    return place;
}
