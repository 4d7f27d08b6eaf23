/* All that the pages engine knows of one address space, and of the processes and threads in it.
 *
 * It keeps one rule: while any watched page is open, no thread runs the program's code, except by
 * single steps. Pages are opened with the threads frozen, and are closed by the first thread that
 * is about to run freely. */
#pragma once

#include "daemon/engine/pages/hits.h"
#include "daemon/tracee/syscall/syscall_memory.h"

/* Memory that we have mapped in the process. */
struct scratch {
    uint64_t address, size;
    bool is_taken;
};

/* A call's buffers, copied to scratch memory. */
struct bounce_buffer {
    uint64_t address;  /* 0 if there is none */
    uint64_t *offsets; /* for each piece; UINT64_MAX for one that stays where it is */
    uint8_t *sent;     /* what the scratch memory held when the call went on */
};

/* One of the processes that run in the address space. It is its target's `data`. */
struct pages_process {
    struct pages_space *space;
    struct target *target;
    bool knows_fault_action;
    uint8_t fault_action[SIGACTION_MAX]; /* the program's, for SIGSEGV, as the kernel has it */
    struct pages_process *prev, *next;
};

/* A thread. */
struct pages_thread {
    pid_t tid;
    struct pages_process *process;
    struct thread *thread;
    struct page_set acquired;

    bool is_in_call; /* whose entry has been seen to */
    struct system_call call;
    struct registers call_registers; /* only for a call that does not return */
    struct syscall_memory memory;
    struct bounce_buffer bounce;
    bool is_asleep; /* it is asleep in the call, and its pages are closed again */
    struct interruption interruption;

    bool has_faulted; /* at these, and the access is yet to be made */
    uint64_t fault_pc, fault_address;
    bool fault_is_real;
    bool is_after_fault;   /* through the step that is being judged */
    unsigned atomic_steps; /* that it may still take to get through an atomic sequence */

    bool blocks_faults; /* SIGSEGV is in its mask */
    /* A SIGSEGV that was sent to it and blocked, until a fault forced it out. 0 if there is none.
     */
    siginfo_t forced_signal;
    bool knows_alternate_stack;
    uint64_t alternate_stack_top;
    UT_hash_handle hh;
};

enum { CALL_NUMBERS = 1024 };

struct pages_space {
    const struct arch *arch;
    struct pages_process *processes;
    size_t probe_count; /* of all the members */
    struct protection_table table;
    struct pages_thread *threads;
    struct injector injector;
    bool is_set_up;
    bool may_grow_stack; /* stacks_grow is due */
    UT_array *scratches;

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

/* The traced target is its first member. */
struct pages_space *pages_space_new(struct target *target);
void pages_process_join(struct pages_space *space, struct target *target);
/* Forgets the process and its threads. It has no probes. */
void pages_process_leave(struct pages_process *process);
/* The pages have their own protection again. `task` unmaps the scratch memory, and may be NULL. */
void pages_space_free(struct pages_space *space, struct pages_thread *task);

/* Made when a stopped thread is first seen. */
struct pages_thread *pages_thread_of(struct pages_process *process, struct thread *thread);
void pages_thread_free(struct pages_space *space, struct pages_thread *task);
/* Whether it will stop again before it runs any code, since its call is to be restarted. */
bool pages_thread_awaits_restart(const struct pages_thread *task);
bool pages_space_has_other_threads(const struct pages_space *space);

/* End it with injection_end. */
void pages_space_inject(struct pages_space *space, struct pages_thread *task,
                        struct injection *injection);
/* Does what is due for the first time, and gives the pages their protection. False if that failed,
 * or the thread was killed. With `resumes_at_once` the thread goes on before a client sees it. */
bool pages_space_apply(struct pages_space *space, struct pages_thread *task, bool resumes_at_once);
/* Opens the pages that the thread holds. */
bool pages_space_open(struct pages_space *space, struct pages_thread *task);
void pages_space_abort(const struct pages_space *space, const char *reason);
/* Whether a watch of any member is about to be ended. No thread may go on before that. */
bool pages_space_has_aborted(const struct pages_space *space);
/* Whether a hardware slot is on or near the bytes. It would miss an access that we made. */
bool pages_space_has_slot_on(const struct pages_space *space, uint64_t address, uint64_t size);

/* 0 if it cannot be had. */
uint64_t scratch_take(struct pages_space *space, struct pages_thread *task, uint64_t size);
void scratch_return(const struct pages_space *space, uint64_t address);

void pages_process_read_fault_action(struct pages_process *process, struct injection *injection);
