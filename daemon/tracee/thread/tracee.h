/* One traced process: taking hold of its threads, stopping them all, and letting them go. */
#pragma once

#include "arch/decoder.h"
#include "daemon/tracee/thread/breakpoints.h"
#include "daemon/tracee/thread/tracer.h"
#include "daemon/tracee/traps.h"

enum {
    TRACE_OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                    PTRACE_O_TRACEVFORK | PTRACE_O_TRACEVFORKDONE | PTRACE_O_TRACEEXEC |
                    PTRACE_O_TRACEEXIT,
};

struct tracee {
    struct tracer *tracer;
    pid_t pid;
    int dir;
    const struct arch *arch;
    struct decoder *decoder;
    struct breakpoints *breakpoints;
    struct thread *threads, *stopped;
    struct trap_action trap_action;
    struct sigconts sigconts;
    bool has_trapping_slots; /* that raise SIGTRAP; or has had them */
    bool overrides_job_control;
    bool has_unfollowed_threads; /* that run without stops at system calls */
    bool knows_leak_checker, has_leak_checker;
    bool leaving;        /* threads that could not be stopped are let go when they do stop */
    bool leaves_at_once; /* even a thread that is half-way through a write is let go */
    struct tracee *prev, *next;
};

enum freeze {
    FREEZE_BUSY, /* only threads that are not asleep */
    FREEZE_CODE, /* no thread of this memory runs the program's code */
    FREEZE_ALL,  /* and every one that can be is stopped, with no trap of ours on its way */
};

/* Traces every thread, and leaves them frozen as `how` says. */
MUST_USE struct error *tracee_seize(struct tracer *tracer, pid_t pid, int dir, enum freeze how,
                                    struct tracee **tracee);
/* For a process that is not traced: stops one thread at a time, and only while `visit` has it. A
 * thread whose write another worker is completing cannot be stopped, and is added to `unavailable`.
 */
MUST_USE struct error *tracee_visit_threads(struct tracer *tracer, pid_t pid, int dir,
                                            const UT_array *tids, UT_array *unavailable,
                                            void (*visit)(struct thread *thread, void *context),
                                            void *context);
/* A tracee with no threads yet, for a child that the kernel has attached to us. */
struct tracee *tracee_of_child(const struct tracee *parent, pid_t pid, bool shares_memory);
struct tracee *tracee_find(const struct tracer *tracer, pid_t pid);
/* After exec. */
void tracee_reload(struct tracee *tracee);
bool tracee_has_thread(const struct tracee *tracee, pid_t tid);
/* Whether a thread that runs freely may raise a SIGTRAP of ours. */
static inline bool tracee_has_traps(const struct tracee *tracee)
{
    return tracee->has_trapping_slots || breakpoints_any(tracee->breakpoints);
}

/* Element `index` of the array of words at `base` in its memory, or 0 if that is unreadable. */
uint64_t tracee_read_word(const struct tracee *tracee, uint64_t base, size_t index);
/* -1 if it cannot be had. */
int tracee_copy_descriptor(const struct tracee *tracee, int fd);

/* The stops wait in the tracer's queue, and the threads until they are resumed. */
void tracee_freeze(struct tracee *tracee, enum freeze how);
/* Call before resuming any of its threads. False if that has brought stops to handle first. */
bool tracee_prepare_to_resume(struct tracee *tracee);
/* The kernel takes an interrupt before a signal, so a trap may be queued behind the thread's stop.
 * This makes it the stop. */
void thread_surface_our_signals(struct thread *thread);

/* Of a frozen process: see thread_owes_step. No engine hears of these steps. */
void tracee_finish_kernel_steps(struct tracee *tracee);

/* Restores the code, and detaches from the threads. Two kinds stay traced: those that cannot be
 * stopped, and those that have the rest of a write to make, which would otherwise return short.
 * The tracee is then `leaving`: pass their stops to tracee_let_go. */
void tracee_detach(struct tracee *tracee, bool leave_stopped);
/* The same, and frees the tracee if no thread is left. */
void tracee_leave(struct tracee *tracee, bool leave_stopped);
/* Detaches from the thread and frees it, unless it has another stop to come. */
void tracee_let_go(struct thread *thread);
void tracee_free(struct tracee *tracee);
