/* Knows the calls that wait for a number of finished I/O requests. */
#include "daemon/tracee/syscall/completion_wait.h"

#include <linux/aio_abi.h>

#include "daemon/tracee/syscall/state.h"

bool call_waits_for_completions(const struct arch *arch, long number)
{
    const char *name = call_name(arch, &(struct system_call){.number = number});

    return strstr(name, "getevents") || !strcmp(name, "io_uring_enter");
}

/* io_uring_enter returns how many requests it has submitted, and waits only if that is all of them.
 * Its result does not tell whether the wait is over, but waiting again then returns at once. */
bool completion_wait_find_rest(const struct arch *arch, const struct system_call *call,
                               uint64_t done, struct system_call *rest)
{
    uint64_t *arguments = rest->arguments;

    *rest = *call;
    if (call_is(arch, call, "io_uring_enter"))
        return (uint32_t)TAKE_AS(arguments[1], 0) == done && (uint32_t)arguments[2] &&
               (arguments[3] & (URING_GETEVENTS | URING_EXT_ARG_REG)) == URING_GETEVENTS;
    arguments[1] -= done;
    arguments[2] -= done;
    arguments[3] += done * sizeof(struct io_event);
    return done && done < call->arguments[1];
}
