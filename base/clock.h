/* Reads clocks in nanoseconds. Every record is stamped with clock_now, the monotonic clock. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* The CPU time that a process has used, or 0 if it has gone. */
static inline uint64_t clock_of_process(pid_t pid)
{
    clockid_t clock;

    return clock_getcpuclockid(pid, &clock) ? 0 : clock_ns(clock);
}

static inline uint64_t clock_now(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}
