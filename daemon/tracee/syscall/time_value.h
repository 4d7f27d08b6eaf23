/* Reads and writes a length of time in a traced process's memory. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* The two fields of the first two have the target's word size. */
enum time_format { TIME_TIMEVAL, TIME_TIMESPEC, TIME_TIMESPEC_64 };

/* Returns 0, which means no timeout, for one that is decades long. */
uint64_t time_in_nanoseconds(uint64_t seconds, uint32_t nanoseconds);
/* In ns. It is 0 also if the address is 0 or cannot be read. */
uint64_t time_value_read(const struct tracee *tracee, uint64_t address, enum time_format format);
/* Rounds up to what the format can hold. */
bool time_value_write(const struct tracee *tracee, uint64_t address, enum time_format format,
                      uint64_t time);
