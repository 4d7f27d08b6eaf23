/* The pages engine's state for one address space, and for the processes and threads that run in it.
 *
 * The engine keeps one rule: while any watched page is open, no thread runs the program's code,
 * except by single steps. Pages are opened with the threads frozen. They are closed again before
 * the first thread resumes freely. */
#pragma once

#include "daemon/engine/pages/hits.h"
#include "daemon/tracee/syscall/syscall_memory.h"

/* The copies of one system call's buffers, in scratch memory. */
struct bounce_buffer {
    uint64_t address;               /* 0 if there is none */
    uint64_t *offsets;              /* of each buffer's copy; UINT64_MAX if it was not copied */
    uint8_t *sent;                  /* what the copies held when the call began */
    uint64_t began_at, returned_at; /* the call's first entry, and its latest interruption */
};

/* See stack_guard.h. */
struct stack_guard {
    uint64_t end;       /* of its page, and so the stack's lowest address; 0 if there is none */
    uint64_t gap_start; /* the end of the program's next mapping below */
    uint64_t top;       /* where the limit counts from */
    uint64_t limit;     /* RLIMIT_STACK; 0 if no watched page is in the stack or below it */
};

/* One of the processes that run in the address space. Its target's `data` points to it. */
struct pages_process {
    struct pages_space *space;
    struct target *target;
    bool knows_fault_action;
    uint8_t fault_action[SIGACTION_MAX]; /* the program's, for SIGSEGV, as the kernel has it */
    struct pages_process *prev, *next;
};

/* What we know of the robust mutexes that one thread holds. See robust_mutexes.h. */
struct robust_list_state {
    bool knows_head;
    uint64_t head;   /* only for a program that has had to ask for it */
    UT_array *words; /* their addresses at the last check; NULL if one is due */
    struct page_set kept_open;
};

/* The engine's state for one thread. Variables of this type are called `task`. */
struct pages_thread {
    pid_t tid;
    struct pages_process *process;
    struct thread *thread;
    struct page_set acquired;

    bool is_in_call; /* the thread is inside `call`, whose entry we have handled */
    struct system_call call;
    struct registers call_registers; /* only for a call that does not return */
    struct syscall_memory memory;
    unsigned unknown_pointers; /* see call_unknown_pointers; 0 unless reads are watched */
    struct bounce_buffer bounce;
    bool is_asleep;   /* it sleeps in the call, and its pages are closed again */
    bool hides_guard; /* the stack's guard must stay unmapped until the call returns */
    struct interruption interruption;

    bool has_faulted; /* at this pc and address, and the access has yet to be made */
    uint64_t fault_pc, fault_address;
    bool fault_is_real;
    bool is_after_fault;   /* the step that is being reported follows a fault */
    unsigned atomic_steps; /* how many more steps it may take to finish an atomic sequence */

    bool blocks_faults; /* SIGSEGV is in its mask */
    /* A blocked, pending SIGSEGV that one of our faults has made the kernel dequeue. `si_signo` is
     * 0 if there is none. */
    siginfo_t forced_signal;
    bool knows_alternate_stack;
    uint64_t alternate_stack_top;
    struct robust_list_state robust;
    UT_hash_handle hh;
};

enum { CALL_NUMBERS = 1024 };

struct pages_space {
    const struct arch *arch;
    struct pages_process *processes;
    size_t probe_count; /* in all the processes */
    struct protection_table table;
    struct pages_thread *threads;
    struct injector injector;
    bool is_set_up;
    bool may_grow_stack; /* the stacks and the guard are to be updated before a thread resumes */
    UT_array *scratches;
    struct stack_guard stack_guard;
    struct source *sweep; /* the timer that looks for what other processes have changed */

    uint64_t signal_frame_size;
    uint64_t program_break;
    struct {
        const struct syscall_rule *rule;
        bool is_known;
    } rules[CALL_NUMBERS];

    uint64_t accesses, neighbours, forced_steps;
    bool has_told_of_neighbours;
};

static inline struct pages_process *pages_process_of(const struct target *target)
{
    return target->uses[BY_PAGES].data;
}

/* False once the process has called exec, and so has left the address space. */
static inline bool pages_process_is_present(const struct pages_process *process)
{
    return process->target->tracee->breakpoints == process->space->table.memory;
}

static inline struct memory pages_space_memory(const struct pages_space *space)
{
    return breakpoints_memory(space->table.memory);
}

/* Makes the state for a traced target's address space. The target is its first process. */
struct pages_space *pages_space_new(struct target *target);
/* Adds another traced process that runs in the address space. */
void pages_process_join(struct pages_space *space, struct target *target);
/* Frees the state of a process that has no probes, and that of its threads. */
void pages_process_leave(struct pages_process *process);
/* Frees everything, once no probe is left. The scratch memory is unmapped by a call in the stopped
 * thread `task`, unless that is NULL. */
void pages_space_free(struct pages_space *space, struct pages_thread *task);

/* Returns the thread's state, and makes it at the first call. The space owns it. */
struct pages_thread *pages_thread_of(struct pages_process *process, struct thread *thread);
void pages_thread_free(struct pages_space *space, struct pages_thread *task);
/* Whether the kernel is about to restart the thread's system call. It then stops again before it
 * runs any of the program's code. */
bool pages_thread_awaits_restart(const struct pages_thread *task);
bool pages_space_has_other_threads(const struct pages_space *space);

/* Gives each page the protection that it should have, by calls in the stopped thread. Returns false
 * if that failed or the thread was killed. Pass `resumes_at_once` if no client will see the thread
 * before it resumes. */
bool pages_space_apply(struct pages_space *space, struct pages_thread *task, bool resumes_at_once);
/* Freezes the other threads, and opens the pages that this one has acquired. False if that failed
 * or the thread was killed. */
bool pages_space_open(struct pages_space *space, struct pages_thread *task);
/* Aborts every probe in the address space: see probe_abort. */
void pages_space_abort(const struct pages_space *space, const char *reason);
/* Whether a probe of any of the processes has been aborted. No thread may resume until the worker
 * has removed it. */
bool pages_space_has_aborted(const struct pages_space *space);
/* Whether a hardware slot may watch these bytes. It would miss an access that debugd emulates. */
bool pages_space_has_slot_on(const struct pages_space *space, uint64_t address, uint64_t size);

/* Reads the process's action for SIGSEGV, so that it can be restored after a fault resets it. */
void pages_process_read_fault_action(struct pages_process *process, struct injection *injection);
