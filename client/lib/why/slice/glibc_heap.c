/* Walks the main heap chunk by chunk, and its thread cache list by list. A chunk starts with two
 * words: the size of the chunk before it, if that is free, and its own size with three flags. A
 * free chunk goes on with its two links. */
#include "client/lib/why/slice/glibc_heap.h"

#include <string.h>

#include "client/lib/why/slice/slice.h"

enum {
    PREVIOUS_IN_USE = 1,
    FLAG_BITS = 7,
    ALIGNMENT = 16,
    CACHE_BINS = 64,
    CACHE_SEARCH_BYTES = 64 << 10,
    LINK_SHIFT = 12, /* a link in the cache is XORed with its own address, shifted by this much */
};

struct heap {
    struct snapshot *snapshot;
    struct address_range range;
    uint64_t word; /* its size */
    struct leads *leads;
};

static uint64_t read_word(const struct heap *heap, uint64_t address)
{
    uint64_t value = 0;

    snapshot_load(heap->snapshot, address, heap->word, &value);
    return value;
}

static uint64_t chunk_size(const struct heap *heap, uint64_t chunk)
{
    return read_word(heap, chunk + heap->word) & ~(uint64_t)FLAG_BITS;
}

static void suspect(const struct heap *heap, uint64_t address)
{
    for (size_t i = 0; i < heap->leads->count; i++)
        if (heap->leads->items[i]->word.address == address)
            return;
    if (heap->leads->count == LEADS_MAX || !snapshot_is_mapped(heap->snapshot, address))
        return;

    struct lead *lead = lead_for_word(heap->snapshot, address, heap->word, GOAL_BAD_NUMBER);
    lead->role = ROLE_HEAP_METADATA;
    leads_add(heap->leads, lead);
}

static void check_free_chunk(const struct heap *heap, uint64_t chunk, uint64_t next)
{
    const uint64_t forward = chunk + 2 * heap->word, back = forward + heap->word;

    if (read_word(heap, next) != next - chunk) {
        suspect(heap, chunk + heap->word);
        suspect(heap, next + heap->word);
        suspect(heap, next);
        return;
    }
    if (read_word(heap, read_word(heap, forward) + 3 * heap->word) != chunk)
        suspect(heap, forward);
    if (read_word(heap, read_word(heap, back) + 2 * heap->word) != chunk)
        suspect(heap, back);
}

static bool has_valid_size(const struct heap *heap, uint64_t chunk)
{
    const uint64_t size = read_word(heap, chunk + heap->word) & ~(uint64_t)PREVIOUS_IN_USE;

    return size >= 4 * heap->word && size % ALIGNMENT == 0 && size <= heap->range.end - chunk;
}

static void check_chunks(const struct heap *heap, uint64_t first)
{
    for (uint64_t chunk = first, previous = 0; chunk < heap->range.end;) {
        if (!has_valid_size(heap, chunk)) {
            if (previous)
                suspect(heap, previous + heap->word);
            suspect(heap, chunk + heap->word);
            return;
        }
        if (previous && !(read_word(heap, chunk + heap->word) & PREVIOUS_IN_USE))
            check_free_chunk(heap, previous, chunk);
        previous = chunk;
        chunk += chunk_size(heap, chunk);
    }
}

/* The cache has a 16-bit count for each bin, and then the head of each bin's list. */
static uint64_t cache_size(const struct heap *heap)
{
    return CACHE_BINS * (2 + heap->word);
}

static void check_cache(const struct heap *heap, uint64_t cache)
{
    for (uint64_t bin = 0; bin < CACHE_BINS; bin++) {
        uint64_t link = cache + 2 * CACHE_BINS + bin * heap->word, count = 0;
        uint64_t block = read_word(heap, link);

        snapshot_load(heap->snapshot, cache + 2 * bin, 2, &count);
        for (; count; count--) {
            if (block % ALIGNMENT || !snapshot_is_mapped(heap->snapshot, block)) {
                suspect(heap, link);
                break;
            }
            link = block;
            block = read_word(heap, link) ^ link >> LINK_SHIFT;
        }
    }
}

static void note_heap(const struct mapping *mapping, void *context)
{
    struct address_range *range = context;

    /* After a fork, the heap may be listed in pieces. */
    if (!strcmp(mapping->path, "[heap]"))
        *range = (struct address_range){range->start ?: mapping->start, mapping->end};
}

void glibc_heap_find_damage(struct snapshot *snapshot, struct leads *leads)
{
    struct heap heap = {snapshot, .word = snapshot->arch->word_size, leads};

    proc_mappings(snapshot->subject->process->dir, note_heap, &heap.range);

    /* The cache is the first chunk. A static program has its thread-local storage before it. */
    const uint64_t start = heap.range.start + ALIGNMENT - 2 * heap.word;
    for (uint64_t chunk = start; chunk < MIN(heap.range.end, start + CACHE_SEARCH_BYTES);
         chunk += ALIGNMENT)
        if (read_word(&heap, chunk + heap.word) ==
            cache_size(&heap) + ALIGNMENT + PREVIOUS_IN_USE) {
            check_chunks(&heap, chunk);
            check_cache(&heap, chunk + 2 * heap.word);
            return;
        }
    /* Other versions lay the cache out differently. */
    if (heap.range.start && has_valid_size(&heap, start))
        check_chunks(&heap, start);
}

void glibc_heap_add_headers(struct snapshot *snapshot, uint64_t pointer, struct leads *leads)
{
    const struct heap heap = {snapshot, .word = snapshot->arch->word_size, leads};
    const uint64_t chunk = pointer - 2 * heap.word;

    suspect(&heap, chunk + heap.word);
    suspect(&heap, chunk + chunk_size(&heap, chunk) + heap.word);
}
