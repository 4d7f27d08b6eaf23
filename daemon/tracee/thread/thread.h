/* One traced thread: why it stopped, its registers, and letting it go on. */
#pragma once

#include <signal.h>
#include <sys/ptrace.h>
#include <uthash.h>

#include "arch/arch.h"
#include "base/memory.h"
#include "proto/event.h"

/* In a wait status. */
enum { CALL_SIGNAL = SIGTRAP | 0x80, STATUS_EVENT_SHIFT = 8 };
/* The kernel's ERESTARTSYS to ERESTART_RESTARTBLOCK. */
enum { FIRST_RESTART_ERROR = 512, LAST_RESTART_ERROR = 516 };

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal) - 1))
/* Blocking one of these would make the kernel drop the program's handler for it. */
#define FAULT_SIGNALS                                                                              \
    (SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |         \
     SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSYS))

enum thread_state {
    THREAD_RUNNING,
    THREAD_IN_CALL,   /* it will stop before it runs any code of the program */
    THREAD_LISTENING, /* job control has stopped it */
    THREAD_BLOCKED,   /* it cannot be stopped: it is exiting, or waits for its vfork child */
    THREAD_STOPPED,
    THREAD_GONE,
};

enum stop_kind {
    STOP_PAUSED, /* by us or by job control: nothing happened to the program */
    STOP_BORN,
    STOP_SIGNAL,
    STOP_BREAKPOINT, /* the pc is back on it */
    STOP_SLOT,       /* a SIGTRAP from a hardware slot */
    STOP_STEPPED,
    STOP_CALL_ENTRY,
    STOP_CALL_EXIT,
    STOP_FORK, /* `detail` is the child, which is a stopped tracee */
    STOP_VFORK,
    STOP_VFORK_DONE,
    STOP_EXEC,
    STOP_GONE, /* `detail` is the wait status */
};

struct stop {
    enum stop_kind kind;
    int detail;
    bool ends_step; /* the system call that was being stepped has returned */
};

/* What a step ran: one instruction, or one atomic sequence. */
struct step {
    uint64_t pc;
    uint8_t code[CODE_AFTER];
    bool decoded;
    struct insn insn;
    struct registers before;
    enum step_method method;
    int signal;      /* if not 0, nothing ran: this signal's handler was entered */
    bool partial;    /* a signal or a slot cut a repetition or a sequence short */
    bool unfinished; /* it is a system call that has not returned */
};

static inline bool step_is_trap(const struct step *step)
{
    return step->decoded && step->insn.flow == FLOW_TRAP;
}

struct system_call {
    long number;
    uint64_t arguments[CALL_ARGUMENTS];
    uint64_t end;   /* of the instruction that makes it */
    bool is_compat; /* a 64-bit program has used the 32-bit numbers and registers */
};

enum restart_phase {
    RESTART_NONE,
    RESTART_REPEATS,      /* going on makes the call again */
    RESTART_REST_DUE,     /* the registers show a short count */
    RESTART_REST_LOADED,  /* they make a call that moves more of it */
    RESTART_REST_ENTERED, /* that call is under way */
};

/* Making good a call that tracing has cut short. */
struct restart {
    enum restart_phase phase;
    struct system_call call;      /* as the program made it */
    uint64_t began, deadline;     /* `deadline` is 0 unless we keep the call's time */
    uint64_t count, last_part;    /* bytes moved so far, and by the latest call */
    uint64_t count_at_timeout;    /* `count` when the socket's own timeout ended the call, or 0 */
    struct system_call slept_in;  /* with `was_asleep`, where kernel_forgets_call */
    bool shows_parts;             /* the call that it is leaving was one of those */
    bool was_asleep;              /* when we asked it to stop */
    bool has_stopped;             /* before this stop */
    bool handler_has_interrupted; /* a signal's handler has cut a call of this thread short */
};

enum sigcont_state {
    SIGCONT_NONE,
    SIGCONT_PENDING,   /* it was in the kernel's queue when we last looked */
    SIGCONT_DISCARDED, /* by our SIGSTOP; it is sent again once the program could notice that */
};

/* The SIGCONT of one signal queue: that of the process, or that of a thread. */
struct sigcont {
    enum sigcont_state state;
    siginfo_t info;     /* as the real sender filled it in */
    uint64_t our_stops; /* the process's count of those, when it was last seen */
    bool is_resent;     /* the signal in the queue is our copy */
};

struct thread {
    pid_t tid;
    struct tracee *tracee;
    enum thread_state state;

    struct stop stop;
    int status;   /* of the wait that found it stopped */
    bool waiting; /* tracer_next has not returned this stop yet */
    int signal;   /* that it gets when it goes on */
    siginfo_t info;
    struct step step;
    struct system_call call; /* that it is in or leaving; number -1 if the entry was not seen */
    struct restart restart;
    struct sigcont sigcont;
    uint64_t own_debug_control; /* x86: the bits of that register which are our slots' */

    bool is_new, in_call, in_exec, in_job_stop, hardware_steps;
    bool takes_signal;      /* in this kind of stop, resuming can deliver one */
    bool interrupted;       /* we have asked it to stop */
    bool was_interrupted;   /* so its system call may be about to start again */
    bool is_interrupt_due;  /* it stopped for another reason first, and may yet stop for that */
    uint8_t event_stop_ttl; /* for so many more stops, we know of a reason for an event stop */
    bool is_call_noted;     /* its last call has been searched for a SIGCONT */
    bool was_trapped;       /* by us, with SIGTRAP, since sigtrap_restore */
    bool blocks_traps;      /* SIGTRAP is known to have been in its mask */
    bool is_awaited;        /* its call has changed watched bytes, and is yet to return */
    bool is_injecting;      /* for an injection, whose stops are not classified */
    bool is_in_kernel_step; /* see thread_is_in_kernel_step */
    int injected;           /* a signal of ours that is on its way, and needs no report */
    uint64_t breakpoint_to_pass; /* the breakpoint that it has been seen at, or 0 */
    struct registers registers;

    UT_hash_handle hh;
    struct thread *prev, *next;                 /* the tracee's threads */
    struct thread *prev_stopped, *next_stopped; /* those of them that are stopped */
    struct thread *prev_waiting, *next_waiting; /* the tracer's queue */
};

static inline long thread_ptrace(const struct thread *thread, int request, uintptr_t address,
                                 uintptr_t data)
{
    return ptrace(request, thread->tid, address, data);
}

void thread_set_state(struct thread *thread, enum thread_state state);

/* Of a stopped thread. None is known if it has been killed. */
const struct registers *thread_registers(struct thread *thread);
/* With the vector lengths too, which cost more to read. */
const struct registers *thread_registers_for_vectors(struct thread *thread);
uint64_t thread_pc(struct thread *thread);
MUST_USE struct error *thread_set_registers(struct thread *thread,
                                            const struct registers *registers);
/* The same where it cannot fail but for a kill. */
void thread_put_registers(struct thread *thread, const struct registers *registers);
void thread_set_pc(struct thread *thread, uint64_t pc);

/* Any register set, by its ELF note type. `*size` is the room, and then the set's size. */
MUST_USE struct error *thread_read_set(const struct thread *thread, unsigned type, void *bytes,
                                       size_t *size);
MUST_USE struct error *thread_write_set(struct thread *thread, unsigned type, const void *bytes,
                                        size_t size);

/* The signals that its own code has blocked, a SIGNAL_BIT each. */
uint64_t thread_signal_mask(const struct thread *thread);
void thread_set_signal_mask(const struct thread *thread, uint64_t mask);

/* Those that have a handler. */
uint64_t thread_caught_signals(const struct thread *thread);

/* Replaces the signal that it gets when it goes on. */
void thread_set_signal(struct thread *thread, int signal);
/* Whether the signal is one that our slots and BPF program send to stop a thread. */
bool signal_is_our_stop(const siginfo_t *info);
enum signal_queue { QUEUE_OF_THREAD, QUEUE_OF_PROCESS = PTRACE_PEEKSIGINFO_SHARED };
/* Copies the first pending signal that `matches` to `found`. The thread is stopped. */
bool thread_find_queued(const struct thread *thread, enum signal_queue queue,
                        bool (*matches)(const siginfo_t *info), siginfo_t *found);
/* Whether a trap, a stop or a page fault that may be ours has been sent to it, and is yet to be
 * reported. */
bool thread_has_our_signal(const struct thread *thread);

static inline bool is_restart_error(int64_t error)
{
    return error >= FIRST_RESTART_ERROR && error <= LAST_RESTART_ERROR;
}

/* An interrupt or a SIGCONT that finds its thread in a stop already takes effect at the stop after
 * that. Stops inside a system call and at its exit are not counted. */
enum { EVENT_STOP_TTL = 2 };

/* PTRACE_INTERRUPT alone, for a thread whose next stop the caller deals with by itself. */
void thread_request_stop(struct thread *thread);
