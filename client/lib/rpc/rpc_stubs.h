/* A C function for each method of proto/io.debugd.varlink, which says what the methods and their
 * parameters mean. `pid` is always in the daemon's pid namespace: it is `handle` in struct
 * process. */
#pragma once

#include "arch/condition.h"
#include "base/array.h"
#include "client/lib/rpc/rpc_client.h"

struct watch_request {
    uint64_t address, size;
    enum access access;
    enum engine_name engine;
    enum placement placement;
    pid_t tid;   /* 0: every thread */
    pid_t owner; /* the thread whose copy of a thread-local the bytes are, or 0 */
    bool thread_local, changes;
    bool may_use_pages;
    bool awaits_mapping; /* accept an address where nothing is mapped yet */
    const uint8_t *mask; /* `size` bytes, or NULL */
    const struct condition *condition;
    size_t stack_bytes;
    enum stop_scope stop; /* note that zero is STOP_SCOPE_PROCESS, not STOP_SCOPE_NONE */
    bool no_stop_after_calls;
    bool user_only;
    bool nearby;
    bool folds;
    size_t unfolded_last;
    const char *label; /* or NULL */
};

struct watch_reply {
    uint32_t id;
    enum engine_name engine;
    int threads;
    char how[160];
    bool is_unmapped;      /* with `awaits_mapping`: EVENT_MAPPED will say when the bytes appear */
    bool has_ptrace_slots; /* the process has had slots that ptrace set, which outlast the worker */
};

struct seize_request {
    /* The signals that stop it; even an empty list, unlike NULL, overrides job control. */
    const int *signals;
    size_t signal_count;
    bool forks, execs, is_raw, user_only;
    enum stop_scope hold;
};

struct thread_action {
    pid_t tid;
    bool stays; /* it stays stopped while the others run */
    /* It steps past the software breakpoint at its pc, although the process was seized with
     * `is_raw`. */
    bool passes;
    bool replaces_signal;
    int signal;
    int64_t steps;       /* 0: run; -1: step without end */
    uint64_t start, end; /* a range to step through, if `end` is not 0 */
    enum step_method method;
    bool record;
};

/* What a resume does with the threads that have no action of their own. */
enum resume_scope {
    RESUME_ALL,        /* they run */
    RESUME_ONLY_NAMED, /* they stay stopped */
    RESUME_AMENDED,    /* they run, and continue any steps that they had begun */
};

struct thread_name {
    pid_t tid;
    char name[64];
    uint64_t pc; /* 0 unless the thread is stopped */
};

MUST_USE struct error *rpc_attach(struct rpc_client *rpc, bool reports_crashes,
                                  const struct fd_list *access_fds, pid_t *pid);
/* Sets `*mem` to the daemon's own descriptor of /proc/PID/mem, which the caller closes. */
MUST_USE struct error *rpc_open_memory(struct rpc_client *rpc, pid_t pid, int *mem);
MUST_USE struct error *rpc_detach(struct rpc_client *rpc, pid_t pid, bool leave_stopped);

MUST_USE struct error *rpc_add_watch(struct rpc_client *rpc, pid_t pid,
                                     const struct watch_request *request,
                                     struct watch_reply *reply);
MUST_USE struct error *rpc_remove_watch(struct rpc_client *rpc, uint32_t id);

MUST_USE struct error *rpc_seize(struct rpc_client *rpc, pid_t pid,
                                 const struct seize_request *request);
MUST_USE struct error *rpc_unseize(struct rpc_client *rpc, pid_t pid);
MUST_USE struct error *rpc_interrupt(struct rpc_client *rpc, pid_t pid);
MUST_USE struct error *rpc_resume(struct rpc_client *rpc, pid_t pid,
                                  const struct thread_action *actions, size_t count,
                                  enum resume_scope scope);
/* Resumes one thread that a watch or a fork has stopped by itself, while the others ran on. */
MUST_USE struct error *rpc_release(struct rpc_client *rpc, pid_t pid, pid_t tid);

/* Appends a struct thread_name for each thread. */
MUST_USE struct error *rpc_list_threads(struct rpc_client *rpc, pid_t pid, UT_array *threads);

MUST_USE struct error *rpc_get_registers(struct rpc_client *rpc, pid_t pid, pid_t tid,
                                         const struct arch *arch, struct registers *registers);
/* Writes only the registers that `registers` marks as known. */
MUST_USE struct error *rpc_set_registers(struct rpc_client *rpc, pid_t pid, pid_t tid,
                                         const struct arch *arch,
                                         const struct registers *registers);
/* `set` is an ELF note type. The caller frees `*bytes`. */
MUST_USE struct error *rpc_get_register_set(struct rpc_client *rpc, pid_t pid, pid_t tid, int set,
                                            uint8_t **bytes, size_t *size);
MUST_USE struct error *rpc_set_register_set(struct rpc_client *rpc, pid_t pid, pid_t tid, int set,
                                            const uint8_t *bytes, size_t size);

/* `size` has no limit. `*got` is the number of leading bytes that could be read. Software
 * breakpoints do not show. */
MUST_USE struct error *rpc_read_memory(struct rpc_client *rpc, pid_t pid, uint64_t address,
                                       void *buffer, size_t size, size_t *got);
MUST_USE struct error *rpc_write_memory(struct rpc_client *rpc, pid_t pid, uint64_t address,
                                        const void *bytes, size_t size);

/* An EVENT_THREAD record follows for each of the `*threads` threads. */
MUST_USE struct error *rpc_capture_stacks(struct rpc_client *rpc, pid_t pid, size_t *threads);

/* Lets the daemon leave the `gap` bytes below each thread pointer out of its copies of stacks. */
MUST_USE struct error *rpc_trim_stacks(struct rpc_client *rpc, pid_t pid, uint64_t gap);

struct sampling_reply {
    bool is_precise, sees_all_threads;
};

MUST_USE struct error *rpc_start_sampling(struct rpc_client *rpc, pid_t pid,
                                          struct sampling_reply *result);
MUST_USE struct error *rpc_stop_sampling(struct rpc_client *rpc, pid_t pid);
