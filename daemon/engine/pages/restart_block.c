/* Renews a restart block. The thread makes its call once more, with its own buffer and the time
 * that is left, and is interrupted at once. */
#include "daemon/engine/pages/restart_block.h"

#include "base/clock.h"
#include "daemon/engine/pages/bounce_buffer.h"
#include "daemon/engine/pages/scratch.h"

enum { POLL_TIMEOUT = 2 };

/* A call that ends by itself leaves no restart block. So one whose time is nearly up gets a little
 * more at each attempt. */
#define LEAST_TIME MILLISECOND
#define MOST_TIME (200 * MILLISECOND)

static bool is_restartable(struct injection *injection, const struct system_call *call)
{
    return injection_call_interrupted(injection, call) == -LAST_RESTART_ERROR;
}

static bool renew_poll(const struct pages_thread *task, struct injection *injection)
{
    struct system_call call = task->call;
    const int timeout = (int)call.arguments[POLL_TIMEOUT];
    const uint64_t deadline = task->bounce.began_at + timeout * MILLISECOND;

    if (timeout <= 0)
        return false;
    for (uint64_t least = LEAST_TIME; least < MOST_TIME; least *= 4) {
        const uint64_t now = clock_now();

        call.arguments[POLL_TIMEOUT] = howmany(MAX(deadline, now + least) - now, MILLISECOND);
        if (is_restartable(injection, &call))
            return true;
    }
    return false;
}

static bool counts_cpu_time(clockid_t clock)
{
    return clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID;
}

/* At the interruption, the kernel has written the time that was left to the copy. The argument that
 * points there follows the one with the requested time. */
static bool renew_sleep(struct pages_space *space, const struct pages_thread *task,
                        struct injection *injection, const char *name)
{
    const struct arch *arch = space->arch;
    const struct memory memory = pages_space_memory(space);
    const size_t request = strcmp(name, "nanosleep") != 0 ? 2 : 0;
    const size_t word = strstr(name, "time64") ? sizeof(uint64_t) : arch->word_size;
    const uint64_t copy = bounce_copy_of_argument(task, request + 1);
    struct system_call call = task->call;
    uint8_t time[2 * sizeof(uint64_t)];

    /* The block does not refer to the requested time, so a copy of that may go. */
    if (!copy)
        return true;
    if (!memory_read(&memory, copy, time, 2 * word))
        return false;

    const uint64_t left = bytes_load(time, word, arch->big_endian) * SECOND +
                          bytes_load(time + word, word, arch->big_endian);
    const uint64_t passed = request && counts_cpu_time((clockid_t)call.arguments[0])
                                ? 0
                                : clock_now() - task->bounce.returned_at;
    call.arguments[request] = space->injector.scratch;
    for (uint64_t least = LEAST_TIME; least < MOST_TIME; least *= 4) {
        const uint64_t rest = MAX(left, passed + least) - passed;

        bytes_store(time, word, arch->big_endian, rest / SECOND);
        bytes_store(time + word, word, arch->big_endian, rest % SECOND);
        if (breakpoints_write(space->table.memory, call.arguments[request], time, 2 * word) &&
            is_restartable(injection, &call))
            return true;
    }
    return false;
}

bool restart_block_renew(struct pages_space *space, struct pages_thread *task)
{
    const char *name = call_name(space->arch, &task->call);
    const bool is_sleep = strstr(name, "nanosleep");

    if (task->interruption.error != LAST_RESTART_ERROR || (!is_sleep && strcmp(name, "poll") != 0))
        return false;

    AUTO(injection_end) struct injection injection;
    pages_space_inject(space, task, &injection);
    return is_sleep ? renew_sleep(space, task, &injection, name) : renew_poll(task, &injection);
}
