/* Integers in a target's byte order, and a source of a target's bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Live memory, a stack copy or a core file. `read` returns how many leading bytes it could get. */
struct memory {
    size_t (*read)(const struct memory *memory, uint64_t address, void *buffer, size_t size);
    const void *context;
};

static inline bool memory_read(const struct memory *memory, uint64_t address, void *buffer,
                               size_t size)
{
    return memory->read(memory, address, buffer, size) == size;
}

/* A copy of some of a target's bytes. */
struct byte_range {
    uint64_t address, size;
    const uint8_t *bytes;
};

static inline size_t byte_range_read(const struct byte_range *range, uint64_t address, void *buffer,
                                     size_t size)
{
    const uint64_t offset = address - range->address;

    if (offset >= range->size)
        return 0;
    if (size > range->size - offset)
        size = range->size - offset;
    __builtin_memcpy(buffer, range->bytes + offset, size);
    return size;
}

static inline size_t memory_read_range(const struct memory *memory, uint64_t address, void *buffer,
                                       size_t size)
{
    return byte_range_read(memory->context, address, buffer, size);
}

static inline struct memory memory_of_range(const struct byte_range *range)
{
    return (struct memory){.read = memory_read_range, .context = range};
}

/* `size` is at most 8. */
static inline uint64_t bytes_load(const uint8_t *bytes, size_t size, bool big_endian)
{
    uint64_t value = 0;

    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[big_endian ? i : size - 1 - i];
    return value;
}

static inline void bytes_store(uint8_t *bytes, size_t size, bool big_endian, uint64_t value)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        bytes[big_endian ? size - 1 - i : i] = (uint8_t)value;
}

/* `bits` is 1 to 64. */
static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline bool ranges_overlap(uint64_t a, uint64_t a_size, uint64_t b, uint64_t b_size)
{
    return a_size && b_size && (a - b < b_size || b - a < a_size);
}
