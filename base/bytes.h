/* Reads a target's bytes from any source, and converts integers in the target's byte order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A source of a target's bytes: live memory, a copy of a stack, or a core file. `read` returns how
 * many of the leading bytes it could get. */
struct memory {
    size_t (*read)(const struct memory *memory, uint64_t address, void *buffer, size_t size);
    const void *context;
};

/* Returns true only if all `size` bytes were read. */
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

/* Returns how many of the leading bytes lie in the range. */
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

/* `range` must outlive the result. */
static inline struct memory memory_of_range(const struct byte_range *range)
{
    return (struct memory){.read = memory_read_range, .context = range};
}

/* These two convert an integer of at most 8 bytes. */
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

/* Treats the low `bits` bits, 1 to 64, as a signed number. */
static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline bool ranges_overlap(uint64_t a, uint64_t a_size, uint64_t b, uint64_t b_size)
{
    return a_size && b_size && (a - b < b_size || b - a < a_size);
}
