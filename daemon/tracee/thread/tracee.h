/* The record of one traced process, and access to its memory and descriptors. */
#pragma once

#include "arch/decoder.h"
#include "daemon/tracee/thread/breakpoints.h"
#include "daemon/tracee/thread/sigcont_pipe.h"
#include "daemon/tracee/thread/tracer.h"

enum {
    TRACE_OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                    PTRACE_O_TRACEVFORK | PTRACE_O_TRACEVFORKDONE | PTRACE_O_TRACEEXEC |
                    PTRACE_O_TRACEEXIT,
};

enum { SIGACTION_MAX = 32 }; /* the size of the kernel's struct sigaction, at most */

/* What is kept from one injected system call to the next. See inject.h. */
struct injector {
    uint64_t site;    /* the address of a system call instruction; 0 until one has been found */
    uint64_t scratch; /* the address of 8 bytes that may be overwritten, or 0 */
    bool suspends_seccomp; /* the program's seccomp filter is switched off for our calls */
};

/* The program's own action for SIGTRAP, which our traps can reset. */
struct sigtrap_state {
    bool is_known;     /* the fields below are up to date */
    bool is_special;   /* it is a handler or SIG_IGN, and `bytes` holds it */
    bool may_be_reset; /* by a trap of ours, since we last checked */
    pid_t user;        /* 0, or a thread that depends on it: no other runs until that one stops */
    uint8_t bytes[SIGACTION_MAX];
    long filters;    /* how many seccomp filters have let the program itself set it; 0 if unknown */
    bool is_resent;  /* the pending SIGTRAP is our copy of the program's */
    int resent_code; /* the si_code of the original */
    struct injector injector;
};

/* What we know of the SIGCONTs that are pending in the process. See sigcont_tracking.h. */
struct sigconts {
    struct sigcont shared; /* the one that was sent to the process as a whole */
    uint64_t our_stops;    /* how many SIGSTOPs of ours have been seen */
    bool is_active;        /* some queue's state may not be SIGCONT_NONE */
    bool is_unaccounted;   /* the kernel has told us of one that we have not found anywhere yet */
    bool is_awaited;       /* the program has a handler or a signalfd for SIGCONT */
};

/* See diverted_signals.h. */
struct diversion {
    bool has_happened;
    unsigned children;       /* recent ones, whose end will send a SIGCHLD that has no handler */
    uint64_t until;          /* when they stop counting as recent */
    uint64_t flood_until;    /* until then, more are taken to follow the latest ignored signal */
    uint64_t shared_signals; /* how many have come that any thread could have taken */
};

/* Whether BPF follows the calls that make no stop. See bpf_following.h. */
enum bpf_following { FOLLOWING_UNASKED, FOLLOWING_GRANTED, FOLLOWING_REFUSED };

struct call_site {
    uint64_t end; /* the address after the system call instruction */
    bool is_in_libc;
};

struct tracee {
    struct tracer *tracer;
    pid_t pid;
    int dir; /* /proc/PID */
    const struct arch *arch;
    struct decoder *decoder;
    struct breakpoints *breakpoints; /* shared with the other tracees in the same address space */
    struct thread *threads;
    struct thread *stopped; /* those of them that are in a ptrace stop */
    struct sigtrap_state sigtrap_state;
    struct sigconts sigconts;
    struct sigcont_pipe sigcont_pipe; /* open once the inline engine has slots that stop it */
    struct diversion diversion;
    enum bpf_following bpf_following; /* it outlasts an exec */
    struct call_site last_timed_site; /* a cache of timeout.c */
    bool has_trapping_slots;          /* it has had hardware slots that raise SIGTRAP */
    bool overrides_job_control;  /* the client is a debugger, which resumes even a stopped job */
    bool has_unfollowed_threads; /* some thread may be running without stops at system calls */
    bool knows_leak_checker, has_leak_checker; /* the cache of tracee_has_leak_checker */
    bool is_detaching;     /* we detach from each remaining thread when it stops */
    bool detaches_at_once; /* even from a thread that is half-way through a write */
    struct tracee *prev, *next;
};

/* Makes a record with no threads, in the tracer's list. It takes over `dir`. */
struct tracee *tracee_new(struct tracer *tracer, pid_t pid, int dir);
/* The same for a child that the kernel has attached to us. A child with a copy of the memory has
 * our breakpoints removed from it. */
struct tracee *tracee_of_child(const struct tracee *parent, pid_t pid, bool shares_memory);
/* Frees the record and its threads, and restores the code. It does not detach. NULL is allowed. */
void tracee_free(struct tracee *tracee);
/* NULL if we do not trace that process. */
struct tracee *tracee_find(const struct tracer *tracer, pid_t pid);

/* Call after an exec. Forgets all that belonged to the old program. */
void tracee_reload(struct tracee *tracee);

/* Whether a thread that runs freely may raise a SIGTRAP of ours. */
static inline bool tracee_has_traps(const struct tracee *tracee)
{
    return tracee->has_trapping_slots || breakpoints_any(tracee->breakpoints);
}

/* These read and write its memory, and leave our breakpoints out. */
bool tracee_peek(const struct tracee *tracee, uint64_t address, void *buffer, size_t size);
bool tracee_poke(const struct tracee *tracee, uint64_t address, const void *bytes, size_t size);
/* Element `index` of the array of words at `base` in its memory, or 0 if that is unreadable. */
uint64_t tracee_read_word(const struct tracee *tracee, uint64_t base, size_t index);
