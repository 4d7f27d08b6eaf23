/* Reads and changes the system call that a stopped thread is entering or leaving. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* A call that a signal or a stop has interrupted, before the kernel has restarted or failed it. */
struct interruption {
    int error;                      /* EINTR or a restart error; 0 if there is none */
    uint64_t end;                   /* the address after the system call instruction */
    uint64_t result;                /* the result register, as the call left it */
    const struct system_call *call; /* NULL if its entry was not seen */
};

/* `name` is as in the manual, such as "execve". */
bool call_is(const struct arch *arch, const struct system_call *call, const char *name);
bool call_is_exec(const struct arch *arch, const struct system_call *call);

bool thread_is_entering_call(const struct thread *thread);
bool thread_is_leaving_call(const struct thread *thread);
/* The same, or it was until we injected calls into it, which leave it in another kind of stop. */
bool thread_has_left_call(const struct thread *thread);

/* The call's name, or "" if its number is unknown. */
const char *call_name(const struct arch *arch, const struct system_call *call);
/* The same, and its arguments. For socketcall, both are those of the call that it stands for. */
const char *call_unwrap(const struct tracee *tracee, const struct system_call *call,
                        uint64_t arguments[CALL_ARGUMENTS]);

/* Reads the call that the thread is entering. */
void thread_read_call(struct thread *thread, struct system_call *call);
/* The result of the call that the thread is leaving. A failure is the negated errno. */
int64_t thread_call_result(struct thread *thread);

/* Whether the result overwrites the register that held the call's number (or, below, its first
 * argument), so that only the kernel's own copy is left. */
static inline bool calls_hide_number(const struct arch *arch)
{
    return arch->calls->entered_number == arch->result;
}

static inline bool calls_hide_first_argument(const struct arch *arch)
{
    return arch->calls->arguments[0] == arch->result;
}

/* Whether the kernel forgets a call's first argument once the thread checks for signals, as arm64's
 * does. It must then be read earlier: at the entry, or while the thread sleeps. */
static inline bool kernel_forgets_call(const struct arch *arch)
{
    return arch->calls->entered_number == REGISTER_NONE;
}

/* How many bytes below the stack pointer the kernel leaves alone when it runs a signal handler. */
size_t red_zone_size(const struct arch *arch);

/* Whether the call makes a process with a copy of the caller's memory. */
bool call_copies_memory(const struct tracee *tracee, const struct system_call *call);

/* Reads the call of a sleeping or stopped thread from /proc. False if it is in none. */
bool thread_peek_call(const struct thread *thread, struct system_call *call);

/* The functions below work at any stop at which the thread may be on its way out of a call, and not
 * only at a system call stop. */

/* Whether the instruction before the pc is a system call. */
bool thread_is_past_call(struct thread *thread);
/* Whether the next instruction is a system call. */
bool thread_is_at_call(struct thread *thread);
/* The result that its registers show. It means something only if the thread is leaving a call. */
int64_t thread_apparent_result(struct thread *thread);
/* The number that its registers show, likewise; -1 if they cannot show it. */
long thread_apparent_number(struct thread *thread);
/* Rebuilds the call from the kernel's copies of the registers. False if the thread is not leaving
 * one. The number may be -1. */
bool thread_recall_call(struct thread *thread, struct system_call *call);
/* The same, but it prefers what was read at the call's entry. */
bool thread_find_last_call(struct thread *thread, struct system_call *call);
/* Gives a call that a signal has ended another result. */
void thread_replace_failure(struct thread *thread, int64_t result);

/* Whether the registers tell the kernel to restart a call. Always false on a CPU whose registers do
 * not show that. */
bool registers_await_restart(const struct arch *arch, const struct registers *registers);
/* Whether resuming the thread continues or repeats a system call. */
bool thread_is_in_call(struct thread *thread);

/* Whether its registers show the short count of a transfer that we are going to complete. */
bool thread_has_bytes_left(struct thread *thread);

/* Notes what only a sleeping thread shows of its call. Call it before anything wakes the thread. */
void thread_note_sleeping_call(struct thread *thread);
/* Asks the thread to stop. A system call that this cuts short is repeated afterwards. */
void thread_interrupt(struct thread *thread);

/* These set the registers so that resuming the thread makes the call. */
void call_load(const struct arch *arch, const struct system_call *call,
               struct registers *registers);
void thread_repeat_call(struct thread *thread, const struct system_call *call);

/* Whether the thread still stands at that call: a signal handler or a debugger may have moved
 * it. */
bool interruption_applies(const struct interruption *interruption, struct thread *thread);

/* Whether we have woken the stopped thread in its call, or a signal that is still there has. */
bool thread_was_woken(const struct thread *thread);
/* The same, or a signal that another thread has taken may have. */
bool thread_may_have_been_woken(const struct thread *thread);
