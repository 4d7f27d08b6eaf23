/* Maps and lends the memory that the pages engine needs inside the process. */
#include "daemon/engine/pages/scratch.h"

enum { SCRATCH_MIN = 64 << 10 };

uint64_t pages_space_map(struct pages_space *space, struct injection *injection, uint64_t address,
                         uint64_t size, unsigned protection, unsigned flags)
{
    const int64_t result = INJECT(injection, space->arch->word_size == 4 ? "mmap2" : "mmap",
                                  address, size, protection, flags | MAP_ANONYMOUS, UINT64_MAX, 0);

    if (result <= 0)
        return 0;
    INJECT(injection, "madvise", result, size, MADV_DONTFORK);
    maps_cache_forget(&space->table.maps);
    return result;
}

/* The mapping is far from the program's own, which the program may want to replace or extend. It is
 * shared, since shared mappings do not count against RLIMIT_DATA. */
static uint64_t map_scratch(struct pages_space *space, struct injection *injection, uint64_t size)
{
    const uint64_t hint = maps_cache_unused_address(&space->table.maps) & -space->table.page_size;
    const uint64_t address =
        pages_space_map(space, injection, hint, size, PROT_READ | PROT_WRITE, MAP_SHARED);

    if (address)
        array_push(space->scratches, &(struct scratch){address, size, .is_taken = true});
    return address;
}

void pages_space_inject(struct pages_space *space, struct pages_thread *task,
                        struct injection *injection)
{
    injection_begin(injection, &space->injector, task->thread, &task->interruption);
    if (!space->injector.scratch)
        space->injector.scratch = map_scratch(space, injection, space->table.page_size);
}

void scratches_unmap_idle(struct pages_space *space, struct injection *injection)
{
    scratch_return(space, TAKE_AS(space->injector.scratch, 0));
    for (size_t i = utarray_len(space->scratches); i-- > 0;) {
        const struct scratch *scratch = &ARRAY_DATA(struct scratch, space->scratches)[i];

        if (!scratch->is_taken && !INJECT(injection, "munmap", scratch->address, scratch->size))
            array_erase(space->scratches, i);
    }
    maps_cache_forget(&space->table.maps);
}

uint64_t scratch_take(struct pages_space *space, struct pages_thread *task, uint64_t size)
{
    uint64_t rounded = SCRATCH_MIN;

    ARRAY_FOREACH (struct scratch, scratch, space->scratches)
        if (scratch->size >= size && !TAKE_AS(scratch->is_taken, true))
            return scratch->address;
    while (rounded < size)
        rounded *= 2;

    AUTO(injection_end) struct injection injection;
    pages_space_inject(space, task, &injection);
    return map_scratch(space, &injection, rounded);
}

void scratch_return(const struct pages_space *space, uint64_t address)
{
    ARRAY_FOREACH (struct scratch, scratch, space->scratches)
        scratch->is_taken &= scratch->address != address;
}
