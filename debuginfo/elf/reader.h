/* Reads numbers and strings from untrusted bytes. A read past the end gives 0 and sets `failed`, so
 * a caller can check once after many reads. */
#pragma once

#include "debuginfo/elf/image.h"

struct reader {
    const uint8_t *at, *end;
    bool big_endian, failed;
};

static inline struct reader reader_of(struct span span, bool big_endian)
{
    return (struct reader){span.bytes, span.size ? span.bytes + span.size : span.bytes, big_endian,
                           false};
}

static inline bool reader_has_more(const struct reader *reader)
{
    return !reader->failed && reader->at < reader->end;
}

static inline struct span reader_take(struct reader *reader, uint64_t size)
{
    const uint8_t *start = reader->at;

    reader->failed |= size > (uint64_t)(reader->end - start);
    if (reader->failed || !size)
        return (struct span){0};
    reader->at += size;
    return (struct span){start, size};
}

/* Skips the next `size` bytes, and returns a reader of only those. */
static inline struct reader reader_part(struct reader *reader, uint64_t size)
{
    struct reader part = reader_of(reader_take(reader, size), reader->big_endian);

    part.failed = reader->failed;
    return part;
}

static inline const char *reader_string(struct reader *reader)
{
    const char *text = span_string((struct span){reader->at, reader->end - reader->at}, 0);

    reader_take(reader, text ? __builtin_strlen(text) + 1 : UINT64_MAX);
    return reader->failed ? "" : text;
}

static inline uint64_t reader_unsigned(struct reader *reader, size_t size)
{
    const struct span span = reader_take(reader, size);

    return bytes_load(span.bytes, span.size, reader->big_endian);
}

static inline int64_t reader_signed(struct reader *reader, size_t size)
{
    return size ? sign_extend(reader_unsigned(reader, size), 8 * size) : 0;
}

/* Reads a DWARF length field, in the 32-bit or 64-bit format, and returns a reader of the bytes
 * that it covers. Sets `*offset_size` to 4 or 8. */
static inline struct reader reader_unit(struct reader *reader, uint8_t *offset_size)
{
    const uint64_t length = reader_unsigned(reader, 4);

    *offset_size = length == UINT32_MAX ? 8 : 4;
    return reader_part(reader, length == UINT32_MAX ? reader_unsigned(reader, 8) : length);
}

static inline uint64_t reader_leb128(struct reader *reader, bool is_signed)
{
    uint64_t value = 0, byte;
    unsigned bits = 0;

    do {
        byte = reader_unsigned(reader, 1);
        value |= (byte & 0x7f) << bits;
        bits += 7;
    } while ((byte & 0x80) && bits < 64);
    return is_signed ? (uint64_t)sign_extend(value, MIN(bits, 64)) : value;
}

static inline uint64_t reader_uleb(struct reader *reader)
{
    return reader_leb128(reader, false);
}

static inline int64_t reader_sleb(struct reader *reader)
{
    return (int64_t)reader_leb128(reader, true);
}
