/* A process that we debug: attached to, launched, or inherited through fork. */
#pragma once

#include <signal.h>
#include <uthash.h>

#include "client/lib/rpc/rpc_stubs.h"
#include "debuginfo/address_space/address_space.h"

struct session;

/* Read-only outside the library, but for `data`. */
struct process {
    struct session *session;
    pid_t pid;    /* in our pid namespace */
    pid_t handle; /* in the daemon's: what methods take, and events carry */
    int pidfd, dir, mem;
    bool has_daemons_mem; /* we may not open that file ourselves */
    void *data;           /* the front end's own */

    /* These are replaced at exec. */
    char name[17];
    const struct arch *arch;
    struct address_space
        *space; /* follows new code by itself; address_space_reload brings all else up to date */
    struct memory memory; /* read directly: quick, but software breakpoints show */
    struct insn_cache *insn_cache;
    struct stack_cache *stacks;
    uint64_t exec_cookie; /* an address that exec picks at random, and fork keeps */
    uint64_t interpreter; /* an address in the dynamic linker; 0 in a static program */

    bool is_held;                /* since `last_stop`, and until process_resume */
    struct stop_event last_stop; /* the latest that held every thread */
    pid_t vfork_parent;     /* the handle of the process whose memory it shares until exec, or 0 */
    bool is_launching;      /* it has yet to exec the command */
    bool was_launched;      /* by us; or its parent was */
    bool allows_pages;      /* to `auto`: we launched it or its parent, or a debugger holds it */
    bool is_starting;       /* its libraries may not be loaded yet */
    pid_t loading_tid;      /* while this thread is held in dlopen, with relocation still to come */
    size_t awaited_threads; /* whose registers are on their way: see dynamic_tls_scan_threads */
    unsigned trim_tries;    /* see stack_trim_learn */
    bool saw_exec;
    bool was_watched;     /* so the daemon tells of new code */
    bool is_seized;       /* by process_seize */
    bool may_get_stopped; /* so a daemon that dies may leave it that way */
    bool is_exiting;      /* its watches have ended, and the `exit` handler is about to be called */
    bool has_ended;
    struct watch_instance *instances;    /* a list: its share of each watch */
    struct remote_watch *remote_watches; /* a list */
    UT_hash_handle hh;
};

struct launch {
    char *const *arguments;      /* the first is looked up in PATH */
    char *const *environment;    /* NULL: ours */
    const char *directory;       /* NULL: ours */
    const int *stdio;            /* three descriptors, or NULL for ours */
    const sigset_t *signal_mask; /* NULL: ours */
    /* If set, runs in the child just before exec, for whatever else it needs. */
    void (*prepare)(void *context);
    void *context;
    bool disables_aslr;
};

/* Does not disturb the process. */
MUST_USE struct error *process_attach(struct session *session, pid_t pid, struct process **process);

/* Takes on the held child that a fork stop names. */
MUST_USE struct error *process_adopt(struct session *session, pid_t handle,
                                     struct process **process);

/* Says what else stops the process. Without it, only watches do. */
MUST_USE struct error *process_seize(struct process *process, const struct seize_request *request);
/* Lets a launched process go. It stays traced only if process_seize or a watch needs that. */
MUST_USE struct error *process_start(struct process *process);
/* A stop follows, unless it is held already. */
MUST_USE struct error *process_interrupt(struct process *process);
MUST_USE struct error *process_resume(struct process *process, const struct thread_action *actions,
                                      size_t count, enum resume_scope scope);
void process_signal(const struct process *process, int signal);

/* Adds a watch in the daemon that no struct watch stands behind. The front end gets its records
 * through the `record` handler, and its stops with no `watch`. */
MUST_USE struct error *process_add_raw_watch(struct process *process,
                                             const struct watch_request *request,
                                             struct watch_reply *reply);
/* Removing cannot fail: a watch that the daemon no longer has, has ended by itself. */
void process_remove_raw_watch(const struct process *process, uint32_t id);

/* NULL if there is none. */
struct process *session_find_process(const struct session *session, pid_t handle);
struct process *session_find_pid(const struct session *session, pid_t pid);

/* For the library's own use. */
MUST_USE struct error *process_open(struct session *session, pid_t pid, bool is_launching,
                                    struct process **process);
MUST_USE struct error *process_take_new_image(struct process *process);
/* Detaches, and frees the process even on failure. It must have no watches left. */
MUST_USE struct error *process_close(struct process *process, bool leave_stopped);
void process_free(struct process *process);
void process_take_mapping(struct process *process, const struct mapping_event *event);
void process_drop_image(struct process *process);
struct process *system_wide_process(struct session *session);
