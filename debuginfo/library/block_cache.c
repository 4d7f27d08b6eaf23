/* A direct-mapped cache of a target's memory. Each read of a live process is a system call, and a
 * container can have millions of nodes, most of which lie next to each other. */
#include "debuginfo/library/block_cache.h"

/* The first reads go straight to the target, since a small container would only be slowed down. */
enum { BLOCK_SIZE = 16 << 10, BLOCK_COUNT = 16 << 10, DIRECT_READS = 512 };

struct block {
    struct byte_range range;
    uint8_t bytes[BLOCK_SIZE];
};

struct block_cache {
    struct memory view;
    const struct memory *memory;
    UT_array *pool;
    size_t reads;
    struct block **blocks;
};

static const struct byte_range *block_at(struct block_cache *cache, uint64_t address)
{
    const uint64_t start = address & -(uint64_t)BLOCK_SIZE;

    if (!cache->blocks)
        cache->blocks = pool_keep(cache->pool, xcalloc(BLOCK_COUNT, sizeof(struct block *)));

    struct block **entry = &cache->blocks[start / BLOCK_SIZE % BLOCK_COUNT];
    struct block *block = *entry = *entry ?: pool_keep(cache->pool, NEW(struct block));
    if (!block->range.bytes || block->range.address != start)
        block->range = (struct byte_range){
            start, cache->memory->read(cache->memory, start, block->bytes, BLOCK_SIZE),
            block->bytes};
    return &block->range;
}

static size_t read_cached(const struct memory *view, uint64_t address, void *buffer, size_t size)
{
    struct block_cache *cache = (struct block_cache *)view->context;

    if (!cache->memory)
        return 0;
    if (++cache->reads > DIRECT_READS &&
        byte_range_read(block_at(cache, address), address, buffer, size) == size)
        return size;
    return cache->memory->read(cache->memory, address, buffer, size);
}

const struct memory *block_cache_new(UT_array *pool, const struct memory *memory)
{
    struct block_cache *cache = POOL_NEW(pool, struct block_cache, .memory = memory, .pool = pool);

    cache->view = (struct memory){read_cached, cache};
    return &cache->view;
}
