/* The system call that a stopped thread is entering or leaving. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* A call that a signal or a stop has cut short, when the kernel has yet to act on that. */
struct interruption {
    int error;                      /* EINTR or a restart error; 0 if there is none */
    uint64_t end;                   /* of the call's instruction */
    uint64_t result;                /* the register, as the call left it */
    const struct system_call *call; /* NULL if its entry was not seen */
};

bool thread_is_entering_call(const struct thread *thread);
bool thread_is_leaving_call(const struct thread *thread);

/* The call's name, or "" if its number is unknown. */
const char *call_name(const struct arch *arch, const struct system_call *call);
/* The same, and its arguments. For socketcall, both are those of the call that it stands for. */
const char *call_unwrap(const struct tracee *tracee, const struct system_call *call,
                        uint64_t arguments[CALL_ARGUMENTS]);

/* Of a thread that is entering it. */
void thread_read_call(struct thread *thread, struct system_call *call);
/* Of a thread that is leaving it. A failure is the negated errno. */
int64_t thread_call_result(struct thread *thread);

/* Whether the result takes the register of the call's number, or of its first argument, so that
 * only the kernel's own copy is left. */
static inline bool calls_hide_number(const struct arch *arch)
{
    return arch->calls->entered_number == arch->result;
}

static inline bool calls_hide_first_argument(const struct arch *arch)
{
    return arch->calls->arguments[0] == arch->result;
}

/* arm64 shows a call's first argument only until the thread looks for signals. So it has to be
 * seen beforehand: at the entry, or while the thread sleeps. */
static inline bool kernel_forgets_call(const struct arch *arch)
{
    return arch->calls->entered_number == REGISTER_NONE;
}

/* Whether the call makes a process with a copy of the caller's memory. */
bool call_copies_memory(const struct tracee *tracee, const struct system_call *call);

/* The call of a thread that is not running, from /proc. */
bool thread_peek_call(const struct thread *thread, struct system_call *call);

/* The rest are for any stop at which the thread may be on its way out of a call. */

/* Whether the instruction before the pc makes a call. */
bool thread_is_past_call(struct thread *thread);
/* The result, if it is leaving a call. */
int64_t thread_apparent_result(struct thread *thread);
/* The call's number, if it is leaving one; -1 if that cannot be told. */
long thread_apparent_number(struct thread *thread);
/* The whole call, from the kernel's copies. False if it is leaving none. The number may be -1. */
bool thread_recall_call(struct thread *thread, struct system_call *call);
/* The same, but it prefers what was read at the call's entry. */
bool thread_find_last_call(struct thread *thread, struct system_call *call);
/* Replaces EINTR. */
void thread_replace_failure(struct thread *thread, int64_t result);

/* Whether the registers tell the kernel to restart a call. Not every architecture's do. */
bool registers_await_restart(const struct arch *arch, const struct registers *registers);
/* Whether going on continues or repeats a system call. */
bool thread_is_in_call(struct thread *thread);

/* Whether its registers show the short count of a transfer that we are going to complete. */
bool thread_has_bytes_left(struct thread *thread);

/* Asks the thread to stop. A system call that this cuts short is repeated afterwards. */
void thread_interrupt(struct thread *thread);

/* Sets the registers so that going on makes the call. */
void call_load(const struct arch *arch, const struct system_call *call,
               struct registers *registers);
void thread_repeat_call(struct thread *thread, const struct system_call *call);

/* False once a handler or a debugger has taken the thread elsewhere. */
bool interruption_applies(const struct interruption *interruption, struct thread *thread);
