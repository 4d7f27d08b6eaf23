/* A process in the session: one that was attached to, launched, or forked by one of those. The
 * session owns it, and frees it after the `exit` handler or in process_detach. */
#pragma once

#include <signal.h>
#include <uthash.h>

#include "client/lib/analysis/crash.h"
#include "client/lib/rpc/rpc_stubs.h"
#include "debuginfo/address_space/address_space.h"

struct session;

/* Front ends may write only `data`. */
struct process {
    struct session *session;
    pid_t pid;    /* in our pid namespace */
    pid_t handle; /* its pid in the daemon's namespace, which methods and events use */
    int pidfd, dir, mem;
    bool has_daemons_mem; /* `mem` came from the daemon, since we may not open it */
    void *data;           /* for the front end's use */

    /* These are replaced at exec. */
    char name[17];
    const struct arch *arch;
    /* It learns of new code from events. address_space_reload brings other mappings up to date. */
    struct address_space *space;
    struct memory memory; /* reads /proc/PID/mem, which is quick but shows software breakpoints */
    struct insn_cache *insn_cache;
    struct stack_cache *stacks;
    uint64_t exec_cookie; /* AT_RANDOM: an address that each exec picks anew, and that fork keeps */
    uint64_t interpreter; /* an address in the dynamic linker; 0 in a static program */

    bool is_stopped;             /* from `last_stop` until process_resume */
    struct stop_event last_stop; /* the latest stop of the whole process */
    bool is_launching;           /* it has yet to exec the command */
    bool was_launched;           /* we launched it, or an ancestor of it */
    /* `auto` may choose the pages engine: we launched it or an ancestor, or a debugger controls
     * it. */
    bool allows_pages;
    bool is_starting;       /* its libraries may not be loaded yet */
    pid_t loading_tid;      /* the thread that is stopped in dlopen before relocation, or 0 */
    size_t awaited_threads; /* how many records dynamic_tls_scan_threads still waits for */
    unsigned trim_tries;    /* see stack_trim_learn */
    bool saw_exec;
    bool was_watched;     /* it has had a data watch, so the daemon reports the code that it maps */
    bool is_seized;       /* process_seize was called */
    bool may_get_stopped; /* a watch may stop it, so a daemon that dies could leave it stopped */
    bool is_exiting;      /* its watches have ended, and the `exit` handler is about to be called */
    bool has_ended;
    struct crash *crash;                 /* NULL unless it has crashed: see `reports_crashes` */
    struct watch_instance *instances;    /* a list, with one instance of each watch */
    struct remote_watch *remote_watches; /* a list */
    struct leftover_trap *leftover_traps;
    UT_hash_handle hh;
};

/* How process_launch starts a command. */
struct launch {
    char *const *arguments;      /* the first is looked up in PATH */
    char *const *environment;    /* NULL to inherit ours */
    const char *directory;       /* NULL to inherit ours */
    const int *stdio;            /* three descriptors, or NULL to inherit ours */
    const sigset_t *signal_mask; /* NULL to inherit ours */
    /* If set, it is called in the child just before exec. */
    void (*prepare)(void *context);
    void *context;
    bool disables_aslr;
};

/* Adds a running process to the session. It is not stopped or traced, except with
 * `follow_forks`. */
MUST_USE struct error *process_attach(struct session *session, pid_t pid, struct process **process);

/* Adds to the session the stopped child that a fork stop has reported. */
MUST_USE struct error *process_adopt(struct session *session, pid_t handle,
                                     struct process **process);

/* Traces the process, and sets which signals and events stop it. Otherwise only watches do. */
MUST_USE struct error *process_seize(struct process *process, const struct seize_request *request);
/* Lets a launched process run. It stays traced only if process_seize or a watch needs that. */
MUST_USE struct error *process_start(struct process *process);
/* Asks it to stop. The `stop` handler is called when it has, unless it was stopped already. */
MUST_USE struct error *process_interrupt(struct process *process);
MUST_USE struct error *process_resume(struct process *process, const struct thread_action *actions,
                                      size_t count, enum resume_scope scope);
void process_signal(const struct process *process, int signal);

/* Adds a watch in the daemon that no struct watch stands behind. The front end gets its records
 * through the `record` handler, and its stops with no `watch`. */
MUST_USE struct error *process_add_raw_watch(struct process *process,
                                             const struct watch_request *request,
                                             struct watch_reply *reply);
/* This cannot fail: if the daemon no longer has the watch, it has ended by itself. */
void process_remove_raw_watch(const struct process *process, uint32_t id);

/* These return NULL if the session has no such process. */
struct process *session_find_process(const struct session *session, pid_t handle);
struct process *session_find_pid(const struct session *session, pid_t pid);

/* The rest is for the library's own use. */
MUST_USE struct error *process_open(struct session *session, pid_t pid, bool is_launching,
                                    struct process **process);
/* Call after an exec, to read the new program's name, architecture and mappings. */
MUST_USE struct error *process_take_new_image(struct process *process);
/* Detaches, and frees the process even on failure. It must have no watches left. */
MUST_USE struct error *process_close(struct process *process, bool leave_stopped);
/* Frees it with no call to the daemon. */
void process_free(struct process *process);
void process_take_mapping(struct process *process, const struct mapping_event *event);
/* Frees the address space and the caches that belong to the program that it runs. */
void process_drop_image(struct process *process);
/* Adds the pseudo-process with pid 0 that stands for the whole machine. */
struct process *system_wide_process(struct session *session);
