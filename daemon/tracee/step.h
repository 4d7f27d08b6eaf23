/* Running one instruction of a stopped thread, by the CPU's step or by breaking at the next pc. */
#pragma once

#include "daemon/tracee/thread/thread.h"

enum step_result {
    STEP_DONE,    /* `thread->step` says what ran. Another stop may be waiting too. */
    STEP_NOTHING, /* a stop came first, and is waiting */
    STEP_IN_CALL, /* resume the thread: a stop with `ends_step` follows when the call returns */
    STEP_UNKNOWN, /* the next pc cannot be told, and the CPU cannot step */
};

/* Waits for the step. A breakpoint in `thread->breakpoint_to_pass` is passed, with other threads
 * frozen. A repeating instruction, or an atomic sequence, is one step. */
enum step_result thread_step(struct thread *thread, enum step_method method);
/* The same for an instruction that is no system call, with signals held back meanwhile. */
enum step_result thread_step_undisturbed(struct thread *thread, enum step_method method);
/* Fills in `thread->step` for the instruction at the pc, and does not run it. */
void thread_describe_step(struct thread *thread, enum step_method method);

/* Whether the thread stands at a breakpoint that only a step can take it past. */
bool thread_must_step_over(struct thread *thread);
