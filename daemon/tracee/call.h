/* The system call that a stopped thread is entering or leaving. */
#pragma once

#include "daemon/tracee/thread.h"

struct system_call {
    long number;
    uint64_t arguments[CALL_ARGUMENTS];
    uint64_t end;    /* of the instruction that makes it */
    bool is_foreign; /* a 64-bit program has used the 32-bit numbers and registers */
};

/* A call that a signal or a stop has cut short, when the kernel has yet to act on that. */
struct interruption {
    int error;                      /* EINTR or a restart error; 0 if there is none */
    uint64_t end;                   /* of the call's instruction */
    uint64_t result;                /* the register, as the call left it */
    const struct system_call *call; /* NULL if its entry was not seen */
};

bool thread_is_entering_call(const struct thread *thread);
bool thread_is_leaving_call(const struct thread *thread);

/* Of a thread that is entering it. */
void thread_read_call(struct thread *thread, struct system_call *call);
/* Of a thread that is leaving it. A failure is the negated errno. */
int64_t thread_call_result(struct thread *thread);

/* Sets the registers so that going on makes the call. */
void call_load(const struct arch *arch, const struct system_call *call,
               struct registers *registers);
void thread_repeat_call(struct thread *thread, const struct system_call *call);

/* False once a handler or a debugger has taken the thread elsewhere. */
bool interruption_applies(const struct interruption *interruption, struct thread *thread);
