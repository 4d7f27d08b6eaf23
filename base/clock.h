/* Reads clocks in nanoseconds. Every record is stamped with clock_now, the monotonic clock. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline uint64_t clock_now(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}
