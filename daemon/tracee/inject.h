/* Has a stopped thread make system calls for us, and then puts it back in the stop that it was in.
 * Call injection_begin, then INJECT any number of times, then injection_end. */
#pragma once

#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/thread/seccomp.h"

struct injection {
    struct injector *injector;
    struct thread *thread;
    /* The caller may set these two before injection_end. */
    struct system_call call; /* the call that it was entering, and will enter again */
    bool resumes_at_once;    /* no debugger will write its registers before it is resumed */

    bool was_entering, has_failed;
    struct interruption interruption;
    struct registers registers;
    siginfo_t info;
    int signal;
    uint64_t mask;      /* the signal mask that the program's code runs with */
    uint64_t call_mask; /* the mask in force: ppoll and sigsuspend set one of their own */
    uint64_t withheld;  /* signals that came meanwhile and could not be blocked */
    int passed_signal;  /* to be delivered when the thread is next resumed, or 0 */
    void *lost_set;
    size_t lost_size;
};

/* False for a thread that has stopped in the middle of a call, as at a fork event. */
bool thread_takes_injection(const struct thread *thread);

/* Saves the thread's state. `interruption` describes its latest interrupted call, as far as that is
 * known. A failure sets `has_failed`; injection_end must still be called. */
void injection_begin(struct injection *injection, struct injector *injector, struct thread *thread,
                     const struct interruption *interruption);
/* Returns the call's result, or its negated errno: -ESRCH if the thread has been killed. */
int64_t injection_call(struct injection *injection, const char *name,
                       const uint64_t arguments[CALL_ARGUMENTS]);
/* The same for a blocking call, which is interrupted before it can sleep. */
int64_t injection_call_interrupted(struct injection *injection, const struct system_call *call);
/* Lets the thread run from these registers, and stops it once `*is_done` is not 0. */
void injection_run(struct injection *injection, const struct registers *registers,
                   const int32_t *is_done);
/* Restores the thread, unless it has been killed. */
void injection_end(struct injection *injection);

#define INJECT(injection, name, ...)                                                               \
    injection_call(injection, name, (const uint64_t[CALL_ARGUMENTS]){__VA_ARGS__})
#define cleanup_injection_end injection_end
