/* Making system calls in a stopped thread, which is then put back in the stop that it was in. */
#pragma once

#include "daemon/tracee/syscall/state.h"

struct injection {
    struct injector *injector;
    struct thread *thread;
    /* May be set before the end. */
    struct system_call call; /* that it was entering, and will enter again */
    bool resumes_at_once;    /* no debugger will write its registers before it goes on */

    bool was_entering, has_failed;
    struct interruption interruption;
    struct registers registers;
    siginfo_t info;
    int signal;
    uint64_t mask;      /* that its own code runs with */
    uint64_t call_mask; /* that is in force: ppoll and sigsuspend bring their own */
    uint64_t withheld;  /* signals that cannot be blocked, and came meanwhile */
    void *lost_set;
    size_t lost_size;
};

/* Not in the middle of a call, as at a fork. */
bool thread_takes_injection(const struct thread *thread);
enum seccomp_risk { SECCOMP_HARMLESS, SECCOMP_OWN_FILTER, SECCOMP_STRICT };
enum seccomp_risk thread_seccomp(const struct thread *thread);
/* Whether calls can be made in spite of a seccomp filter. The thread is stopped. */
bool thread_may_suspend_seccomp(const struct thread *thread);

/* `interruption` is the thread's latest, as far as it is known. */
void injection_begin(struct injection *injection, struct injector *injector, struct thread *thread,
                     const struct interruption *interruption);
/* The call's result, or its negated errno: ESRCH if the thread has been killed. */
int64_t injection_call(struct injection *injection, const char *name,
                       const uint64_t arguments[CALL_ARGUMENTS]);
void injection_end(struct injection *injection);

#define INJECT(injection, name, ...)                                                               \
    injection_call(injection, name, (const uint64_t[CALL_ARGUMENTS]){__VA_ARGS__})
#define cleanup_injection_end injection_end
