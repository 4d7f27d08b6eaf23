/* Runs one instruction of a stopped thread, by a hardware step or by a breakpoint at the next
 * pc. */
#pragma once

#include "daemon/tracee/thread/thread.h"

enum step_result {
    STEP_DONE,    /* `thread->step` says what ran. Another stop may be in the queue too. */
    STEP_NOTHING, /* another stop came first, and is in the queue */
    STEP_IN_CALL, /* resume the thread: a stop with `ends_step` follows when the call returns */
    STEP_UNKNOWN, /* the next pc is unknown, and the CPU has no hardware step */
};

/* Steps the thread, and waits for it. If it stands at the breakpoint in
 * `thread->breakpoint_to_pass`, it passes that, with the other threads stopped. A `rep` instruction
 * or an atomic sequence is one step. */
enum step_result thread_step(struct thread *thread, enum step_method method);
/* The same for an instruction that is not a system call, with signals blocked meanwhile. Nothing
 * runs if job control has stopped the process. */
enum step_result thread_step_undisturbed(struct thread *thread, enum step_method method);
/* Runs the rest of a short function as one step, with signals blocked meanwhile. */
enum step_result thread_step_out(struct thread *thread, uint64_t return_address);
/* Fills in `thread->step` for the instruction at the pc, and does not run it. */
void thread_describe_step(struct thread *thread, enum step_method method);

/* Whether the thread stands at a breakpoint that only a step can take it past. */
bool thread_must_step_over(struct thread *thread);
