/* Reads and writes a length of time in a traced process's memory. */
#include "daemon/tracee/syscall/time_value.h"

#include "base/clock.h"

static size_t field_size(const struct tracee *tracee, enum time_format format)
{
    return format == TIME_TIMESPEC_64 ? sizeof(uint64_t) : tracee->arch->word_size;
}

/* The second field's, in ns. */
static uint64_t unit_of(enum time_format format)
{
    return format == TIME_TIMEVAL ? 1000 : 1;
}

uint64_t time_in_nanoseconds(uint64_t seconds, uint32_t nanoseconds)
{
    return seconds > INT32_MAX ? 0 : seconds * SECOND + nanoseconds;
}

uint64_t time_value_read(const struct tracee *tracee, uint64_t address, enum time_format format)
{
    const struct memory memory = breakpoints_memory(tracee->breakpoints);
    const bool big_endian = tracee->arch->big_endian;
    const size_t size = field_size(tracee, format);
    uint8_t bytes[2 * sizeof(uint64_t)];

    if (!address || !memory_read(&memory, address, bytes, 2 * size))
        return 0;
    return time_in_nanoseconds(bytes_load(bytes, size, big_endian),
                               bytes_load(bytes + size, size, big_endian) * unit_of(format));
}

bool time_value_write(const struct tracee *tracee, uint64_t address, enum time_format format,
                      uint64_t time)
{
    const bool big_endian = tracee->arch->big_endian;
    const size_t size = field_size(tracee, format);
    const uint64_t unit = unit_of(format), rounded = roundup(time, unit);
    uint8_t bytes[2 * sizeof(uint64_t)];

    bytes_store(bytes, size, big_endian, rounded / SECOND);
    bytes_store(bytes + size, size, big_endian, rounded % SECOND / unit);
    return tracee_poke(tracee, address, bytes, 2 * size);
}
