/* The record of one traced thread, and the ptrace requests that read and write its registers and
 * signals. In this folder and those above it, a "call" is a system call. */
#pragma once

#include <signal.h>
#include <sys/ptrace.h>
#include <uthash.h>

#include "arch/arch.h"
#include "base/memory.h"
#include "proto/event.h"

/* The signal of a system call stop, and the place of the PTRACE_EVENT number, in a wait status. */
enum { CALL_SIGNAL = SIGTRAP | 0x80, STATUS_EVENT_SHIFT = 8 };
/* The range of the kernel's internal errors, from ERESTARTSYS to ERESTART_RESTARTBLOCK. */
enum { FIRST_RESTART_ERROR = 512, LAST_RESTART_ERROR = 516 };

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal) - 1))
/* The signals that an instruction can raise. If one is blocked at that moment, the kernel resets
 * the program's handler for it. */
#define FAULT_SIGNALS                                                                              \
    (SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) |         \
     SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSYS))

enum thread_state {
    THREAD_RUNNING,
    /* Inside a system call; it will stop before it runs any of the program's code. */
    THREAD_IN_CALL,
    THREAD_LISTENING, /* stopped by job control, and waiting for SIGCONT under PTRACE_LISTEN */
    /* It cannot be stopped: it is exiting, waits for its vfork child, or `is_uninterruptible`. */
    THREAD_BLOCKED,
    THREAD_STOPPED,
    THREAD_GONE,
};

enum stop_kind {
    STOP_PAUSED, /* stopped by us or by job control; nothing has happened to the program */
    STOP_BORN,
    STOP_SIGNAL,
    STOP_BREAKPOINT, /* at a software breakpoint; the pc has been moved back onto it */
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
    int signal;      /* if not 0, no instruction ran: this signal's handler was entered */
    bool partial;    /* a signal or a slot interrupted a `rep` or an atomic sequence */
    bool unfinished; /* it is a system call that has not returned */
    uint64_t exit;   /* if not 0, it ran the rest of a function, which returns to this address */
};

static inline bool step_is_trap(const struct step *step)
{
    return step->decoded && step->insn.flow == FLOW_TRAP;
}

struct system_call {
    long number;
    uint64_t arguments[CALL_ARGUMENTS];
    uint64_t end;   /* the address after the system call instruction */
    bool is_compat; /* a 64-bit program has made a 32-bit call, with its numbers and registers */
};

enum restart_phase {
    RESTART_NONE,
    RESTART_BY_KERNEL,    /* the kernel makes the call again, and we only keep its deadline */
    RESTART_REPEATS,      /* resuming the thread makes the call again */
    RESTART_REST_DUE,     /* the registers show a short count, and the rest is yet to be moved */
    RESTART_REST_LOADED,  /* the registers are set up for a call of ours that moves the rest */
    RESTART_REST_ENTERED, /* the thread is inside that call */
    RESTART_REST_BROKEN,  /* its failure has led to a SIGPIPE, which the program must not get */
};

struct file_identity {
    dev_t device;
    uint64_t inode;
};

static inline bool files_are_same(struct file_identity a, struct file_identity b)
{
    return a.device == b.device && a.inode == b.inode;
}

/* See socket_error.h. */
struct taken_error {
    struct file_identity socket;   /* zero if there is none */
    uint64_t result, failure_flag; /* as the registers showed them */
    unsigned calls_to_follow;      /* even if the thread is busy */
};

/* What a recvmsg was given for control data. */
struct control_buffer {
    uint64_t address, size;
};

/* The first is how far below the stack pointer any ABI lets a program keep data. */
enum { RED_ZONE_MAX = 512, USUAL_RED_ZONE = 128, BORROWED_STACK_MAX = 320 };

/* Bytes below the stack pointer that a call of ours is using, and what they held. */
struct borrowed_stack {
    uint64_t address;
    size_t size;
    uint8_t bytes[BORROWED_STACK_MAX];
};

/* What the scheduler showed of a thread before we woke it. See sleep_time.h. */
struct sleep_note {
    uint64_t last_run; /* by the scheduler's clock on `cpu`; 0 if unknown */
    int cpu;
    long wait; /* see proc_identify_wait */
};

/* How a part deals with a socket that is not ready. See socket_part.h. */
enum part_mode {
    PART_BLOCKS, /* it is an ordinary call, as on any other file */
    PART_TRIES,  /* it fails with EAGAIN */
    PART_WAITS,  /* it moves nothing, and returns once the socket is ready */
};

/* Whether the program has a seccomp filter of its own. See filtered_part.h. */
enum part_filter { PART_UNFILTERED, PART_SUSPENDS_FILTER, PART_FILTERED };

/* See countdown.h. */
struct countdown {
    uint64_t call_end;   /* of the call that the kernel is about to restart, or 0 */
    uint64_t sp;         /* at that call */
    uint64_t stopped_at; /* when we saw that */
    uint64_t deadline;   /* 0 until its first restart */
};

/* What a read waits for, if that is more than its first byte. */
struct read_minimum {
    uint64_t bytes; /* a terminal's VMIN, or a socket's SO_RCVLOWAT; otherwise 0 */
    uint64_t gap;   /* if not 0, it waits only this many ns for each further byte */
};

/* The state of repeating or completing a system call that tracing has interrupted. */
struct restart {
    enum restart_phase phase;
    struct system_call call;   /* the call as the program made it */
    struct system_call part;   /* the latest call of ours for its rest */
    struct file_identity file; /* of its descriptor; zero if unknown */
    uint64_t began;            /* in ns; 0 if its calls have gone unseen since */
    uint64_t deadline;         /* in ns; 0 unless we enforce the timeout */
    int result_at_deadline;    /* what the call then returns */
    struct read_minimum minimum;
    enum part_mode part_mode, next_part_mode;
    enum part_filter filter;
    uint64_t counted_header; /* if not 0, the part is a sendmmsg, which counts its bytes there */
    struct taken_error taken_error;
    struct countdown countdown;
    uint64_t shared_signals;       /* the tracee's count of those at the call's entry */
    uint64_t count, last_part;     /* bytes moved so far, and by the latest call */
    uint64_t final_count;          /* `count` when a timeout or an error ended the call, or 0 */
    struct system_call slept_in;   /* the call that /proc showed before our last interrupt */
    struct control_buffer control; /* zero unless the present call is known to have one */
    struct borrowed_stack borrowed;
    struct sleep_note sleep;
    /* The signals that a call such as sigsuspend lets through, until its repetition returns. */
    uint64_t unblocked_by_call;
    uint64_t interrupted_sp; /* where `handler_has_interrupted` */
    bool shows_parts;        /* the call that it is leaving was one of ours */
    bool was_part_idle;      /* and that one has added nothing */
    bool part_peeks;         /* the latest part only waits for a byte */
    bool was_asleep;         /* it was asleep when we last asked it to stop */
    bool has_stopped;        /* it has had an earlier stop */
    bool is_in_doubt;        /* `call` was cut short, unless a handler has just returned */
    bool
        handler_has_interrupted; /* a signal handler may yet return to a call that it interrupted */
    bool handler_has_returned;   /* it has, and the thread has made no call since */
};

static inline bool restart_repeats_call(const struct restart *restart)
{
    return restart->phase == RESTART_BY_KERNEL || restart->phase == RESTART_REPEATS;
}

static inline bool restart_follows_idle_part(const struct restart *restart)
{
    return restart->shows_parts && restart->was_part_idle;
}

enum sigcont_state {
    SIGCONT_NONE,
    SIGCONT_PENDING,   /* it was in the kernel's queue when we last looked */
    SIGCONT_DISCARDED, /* by our SIGSTOP; it is sent again once the program could notice that */
};

/* The SIGCONT of one signal queue: that of the process, or that of a thread. */
struct sigcont {
    enum sigcont_state state;
    siginfo_t info;     /* as the real sender filled it in */
    uint64_t our_stops; /* the count of our SIGSTOPs when it was last seen in the queue */
    bool is_resent;     /* the signal in the queue is our copy */
};

struct thread {
    pid_t tid;
    struct tracee *tracee;
    enum thread_state state;

    struct stop stop;
    int status;   /* the wait status of its present stop */
    bool waiting; /* its stop is in the tracer's queue, and is yet to be handled */
    int signal;   /* the signal that it gets when it is resumed, or 0 */
    siginfo_t info;
    struct step step;
    /* The one that it is in or leaving; number -1 if the entry was unseen. */
    struct system_call call;
    struct restart restart;
    struct sigcont sigcont;
    uint64_t own_debug_control; /* x86: the bits of DR7 that belong to our slots */

    bool is_new, in_call, in_exec, hardware_steps;
    bool in_job_stop;        /* job control held it at its last event stop; see thread_is_held */
    bool takes_signal;       /* it is in a signal-delivery stop, so resuming can deliver one */
    bool interrupted;        /* we have asked it to stop */
    bool was_interrupted;    /* we or a signal woke it, so its call may be about to restart */
    bool is_interrupt_due;   /* it stopped for another reason first, and may still stop for us */
    uint8_t event_stop_ttl;  /* for this many more stops, an event stop has a known reason */
    bool awaits_sigcont;     /* a real SIGSTOP has stopped it, and we have seen no SIGCONT since */
    bool is_call_noted;      /* its last call has been searched for a SIGCONT */
    bool was_trapped;        /* it has had a SIGTRAP of ours since the last sigtrap_restore */
    bool blocks_traps;       /* SIGTRAP was in its signal mask when it was last resumed */
    bool skips_calls;        /* it was last resumed without stops at calls, to spare their cost */
    bool is_awaited;         /* its call has changed watched bytes, and is yet to return */
    bool is_injecting;       /* it runs our injected calls, whose stops are not classified */
    bool is_uninterruptible; /* a freeze has stopped waiting for it; it stops when it wakes */
    bool is_detached;        /* a main thread that has exited alone, and of which no wait tells */
    bool has_missed_freeze;  /* it was blocked while all the others were stopped */
    bool is_in_kernel_step;  /* see thread_is_in_kernel_step */
    int injected;            /* a signal that we have sent for the client, which needs no report */
    uint64_t
        breakpoint_to_pass;     /* the address of the breakpoint whose hit has been handled, or 0 */
    uint64_t resumed_at;        /* when it was last left to run freely */
    uint64_t budget_used_until; /* the worker's; see call_stops.h */
    long last_seen_wait;        /* see idle_threads.h */
    struct registers registers;
    uint64_t vdso_return;    /* the step engine's: where its call of the vDSO returns to, or 0 */
    unsigned vdso_steps;     /* and how many steps that call has taken */
    uint64_t unscattered_pc; /* and the last instruction that it found to be no gather */

    UT_hash_handle hh;
    struct thread *prev, *next;                 /* the tracee's threads */
    struct thread *prev_stopped, *next_stopped; /* the tracee's stopped threads */
    struct thread *prev_waiting, *next_waiting; /* the tracer's queue */
};

static inline long thread_ptrace(const struct thread *thread, int request, uintptr_t address,
                                 uintptr_t data)
{
    return ptrace(request, thread->tid, address, data);
}

static inline bool thread_is_at_event_stop(const struct thread *thread)
{
    return thread->status >> STATUS_EVENT_SHIFT == PTRACE_EVENT_STOP;
}

/* Keeps the tracee's list of stopped threads up to date, and forgets the cached registers. */
void thread_set_state(struct thread *thread, enum thread_state state);

/* The registers of a stopped thread, cached until it is resumed. If it has been killed, none of
 * them is marked as known. */
const struct registers *thread_registers(struct thread *thread);
/* The same, with the vector lengths too, which cost more to read. */
const struct registers *thread_registers_for_vectors(struct thread *thread);
uint64_t thread_pc(struct thread *thread);
uint64_t thread_sp(struct thread *thread);
MUST_USE struct error *thread_set_registers(struct thread *thread,
                                            const struct registers *registers);
/* The same, but it ignores a failure, which can only mean that the thread has been killed. */
void thread_put_registers(struct thread *thread, const struct registers *registers);
void thread_set_pc(struct thread *thread, uint64_t pc);

/* These read and write any register set, named by its ELF note type. On reading, `*size` is the
 * size of the buffer, and is set to the size of the register set. */
MUST_USE struct error *thread_read_set(const struct thread *thread, unsigned type, void *bytes,
                                       size_t *size);
MUST_USE struct error *thread_write_set(struct thread *thread, unsigned type, const void *bytes,
                                        size_t size);

/* The signals that the thread has blocked, with a SIGNAL_BIT for each. */
uint64_t thread_signal_mask(const struct thread *thread);
void thread_set_signal_mask(const struct thread *thread, uint64_t mask);

/* The signals for which the program has a handler, in the same form. */
uint64_t thread_caught_signals(const struct thread *thread);

/* Replaces the signal that the thread gets when it is resumed. If this kind of stop cannot deliver
 * one, the signal is sent to it instead. */
void thread_set_signal(struct thread *thread, int signal);
/* Sends the thread a signal as if it came from its first sender. False if that fails. */
bool thread_send_with_details(const struct thread *thread, siginfo_t info);
/* Reads `thread->info` at a signal-delivery stop, and puts right that of such a signal. */
void thread_read_signal_details(struct thread *thread);
/* Whether the signal is one that our slots and BPF program send to stop a thread. */
bool signal_is_our_stop(const siginfo_t *info);
enum signal_queue { QUEUE_OF_THREAD, QUEUE_OF_PROCESS = PTRACE_PEEKSIGINFO_SHARED };
/* Whether one of `signals` is pending for the stopped thread, and `matches` unless that is NULL.
 * The first such is copied to `found`, unless that is NULL. */
bool thread_find_queued(const struct thread *thread, enum signal_queue queue, uint64_t signals,
                        bool (*matches)(const siginfo_t *info), siginfo_t *found);
/* Whether the thread's queue holds a SIGSTOP of ours. */
bool thread_has_our_stop(const struct thread *thread);
/* The same, or a SIGTRAP or SIGSEGV that we may have caused. */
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
