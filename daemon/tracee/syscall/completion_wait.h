/* Knows the calls that wait for a number of finished I/O requests: io_getevents, io_pgetevents and
 * io_uring_enter. Once they have done anything, a wake-up makes them return early, and with no
 * error. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Flags of io_uring_enter, which older headers lack. With the last, its argument is an offset. */
enum { URING_GETEVENTS = 1, URING_EXT_ARG = 8, URING_ABS_TIMER = 32, URING_EXT_ARG_REG = 64 };

bool call_waits_for_completions(const struct arch *arch, long number);
/* Works out the call that waits for the rest, given the result so far. False if there is none. */
bool completion_wait_find_rest(const struct arch *arch, const struct system_call *call,
                               uint64_t done, struct system_call *rest);
